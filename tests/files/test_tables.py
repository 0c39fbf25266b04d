from datetime import datetime, timedelta

import numpy as np
import pytest

from isocortex.errors import FileError
from isocortex.files.lines import LONGEST_LINE
from isocortex.files.series import Series
from isocortex.files.tables import Table

TIMES = [datetime(2024, 3, 11, 9, 30) + timedelta(hours=7 * step) for step in range(12)]
VALUES = [1234.5, -0.25, 7, None, 1e6, 12.125, 3, 4, 5, 6, 999.5, 1000]


def read(tmp_path, text, time=None, values=(), **options):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with Table(tmp_path / "table.csv", **options) as table:
        ((_, times, numbers),) = Series(table, time, values)
    return times, numbers


def written(row="{t},{v}", time=str, number=str, header="time,value", missing="", end="\n"):
    rows = [row.format(t=time(t), v=missing if v is None else number(v)) for t, v in zip(TIMES, VALUES, strict=True)]
    return end.join([header] * bool(header) + rows)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "text",
    [
        written(),
        written("{t} EST,00:03:13,{v}", header="time,duration,value"),
        written(time="{:%Y%m%d%H%M}".format),
        written(header="time,value\n-,-"),
        written(header="", end="\r"),
        "\ufeffExport of 3 sensors\r\nRows,12\r\n\r\n" + written(end="\r\n,\r\n", missing="#N/A"),
        "sep=;\n" + written("{t};{v};;", "{:%d.%m.%Y %H:%M}".format, german, "Datum;Wert;;"),
        written('"{t}","{v}"', "{:%m/%d/%y %I:%M:%S %p}".format, "${:,}".format),
        written('{t},"{v}"', "{:%d-%b-%Y %H:%M}".format, german),
        written("{v}\t{t}", "{:%a, %B %d, %Y %H:%M}".format, "{:e}".format, "Temp \xb0C\tDATE", "NaN").encode("cp1252"),
        written("7,{t},{v},ok", "{:%Y/%m/%d,%H:%M}".format, header=",Date,Time,value,state"),
        written(time=lambda t: f"{t.isoformat()}+02:00", header="# a comment\ntime,value\n,kWh", missing=" - "),
        written(time=lambda t: (t - datetime(1970, 1, 1)) // timedelta(milliseconds=1), header="timestamp_ms,value"),
        written(time=lambda t: (t - datetime(1899, 12, 30)) / timedelta(1)),
        written("{t}   {v}", datetime.isoformat, header="time value", missing="NA"),
        written().replace("\n2024-03-13 10", "\ntime,value\n2024-03-13 10"),
    ],
    ids=range(16),
)
def test_every_spelling_gives_the_same_series(tmp_path, text):
    times, values = read(tmp_path, text)
    assert times.tolist() == TIMES and np.array_equal(values, np.array([VALUES], float), equal_nan=True)


@pytest.mark.parametrize("text", ["1.5\n2\n3.25", "value\n1,5\n2\n3,25\n", "t,response time\n0,1.5\n1,2\n2,3.25"])
def test_a_series_needs_no_times(tmp_path, text):
    times, values = read(tmp_path, text)
    assert times is None and values.tolist() == [[1.5, 2, 3.25]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v,note\n1,a\n2,GET|200\n3,x;5\n4,b", [[1, 2, 3, 4]]),
        ("ticket,v\nnew,1\n#104,2\n# a remark\nold,3", [[1, 2, 3]]),
        ("host,v\na,\nb,\na,3", [[None, None, 3]]),
        ('v\nNA\n2\n""\n4', [[None, 2, None, 4]]),
        ("a,b\nkW,kW\n" + "1,\n" * 300 + "2,note\n3,5", [[1] * 300 + [2, 3], [None] * 301 + [5]]),
    ],
    ids=range(5),
)
def test_no_row_or_column_is_lost(tmp_path, text, expected):
    assert np.array_equal(read(tmp_path, text)[1], np.array(expected, float), equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,value\n", "no rows of numbers"),
        (written().encode("utf-16"), "not UTF-8"),
        ("9" * LONGEST_LINE, "the limit"),
        ("t,v\n01/02/2024,1\n02/02/2024,2", "line 2: .* --dates day-first or --dates month-first"),
        ("t;v\n2024-01-01;1.234\n2024-01-02;2", "line 2: .* --decimal point or --decimal comma"),
        (written().replace("12.125", "12.l25"), "line 7: '12.l25' in column 'value' is not a number"),
        (written().replace("1234.5", "oops"), "line 2: 'oops'"),
        (written().replace("999.5", "999,5"), "line 12: it has 3 cells"),
        (written().replace("999.5", '"999.5'), "quotation marks"),
        (written() + "\nTotal,5", "line 14: 'Total' .* is not a time"),
        (written() + "\n,5", "line 14: it has a value but no time"),
        (written("{t},{t},{v}", header="start,end,value"), "--time from 'start', 'end'"),
        ("host,v\na,ERR\na,2", "line 2: 'ERR'"),
        ("v\n1\n#DIV/0!\n2", "line 3: '#DIV/0!'"),
        ("date,id\n2024-01-01,4", "--value from 'date', 'id'"),
        ("\n".join(f"2024-01-{30 - day},1" for day in range(20)), "oldest row first"),
    ],
    ids=range(17),
)
def test_a_doubt_or_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read(tmp_path, text)


def test_options_settle_doubts(tmp_path):
    times, values = read(tmp_path, "a;b;c\n01/02/2024;1.234;05/06/2024", "A", ["2"], decimal="comma", dates="day-first")
    assert (times.tolist(), values.tolist()) == ([datetime(2024, 2, 1)], [[1234]])


def test_damaged_tables_are_read_or_refused(tmp_path):
    rng, clean, outcomes = np.random.default_rng(0), written().encode(), []
    for _ in range(400):
        text = bytearray(clean[: rng.integers(len(clean))] if rng.random() < 0.3 else clean)
        for at in rng.integers(len(text) + 1, size=rng.integers(1, 5)):
            text[at : at + rng.integers(3)] = bytes(rng.choice(list(b'09,;."\n\t -e:#/\xff'), rng.integers(3)).tolist())
        try:
            outcomes.append(not np.isinf(read(tmp_path, bytes(text))[1]).any())
        except FileError as error:
            outcomes.append(None if "table.csv" in str(error) else False)
    assert set(outcomes) == {True, None}
