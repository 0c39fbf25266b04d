import random
import re

import numpy as np
import pytest

from isocortex.errors import FileError
from isocortex.files import connections
from isocortex.files.connections import read_connections

ROWS = [[0, 1, 0.5, 1.5], [2, 0, -0.25, 2]]
NAMES = ("weight", "delay")
DECLARED = "# columns = ['i', 'j', 'weight', 'delay']\n"
BODY = "0 1 0.5 1.5\n2 0 -0.25 2\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        (tmp_path / "net.conn").write_bytes(content.encode() if isinstance(content, str) else content)
        table, names = read_connections(tmp_path / "net.conn")
        assert table.dtype == np.float64
        return table.tolist(), names

    return write_and_read


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (BODY, None),
        (BODY.strip(), None),
        (DECLARED + BODY, NAMES),
        ('# columns = ("weight", "delay")\n' + BODY, NAMES),
        ("# label = 'a'\n# columns = ['i', 'j', 'u', 'Gain']\n" + BODY, ("u", "Gain")),
        ("\ufeff" + (DECLARED + BODY).replace("\n", "\r\n"), NAMES),
        (BODY.replace("\n", "\r"), None),
        ('"# columns = [""i"", ""j"", ""weight"", ""delay""]",,,\n' + BODY.replace(" ", ","), NAMES),
        ("# i j delay weight\n" + BODY, ("delay", "weight")),
        ("# from my last run\n" + BODY, None),
        ("Connections from layer 4 to layer 5\n\n" + BODY, None),
        ("Run 3,,,\n,,,\nSource,Target,WEIGHT,Delay\n0,1,0.5,1.5\n,,,\n2,0,-0.25,2\n", NAMES),
        ("Pre index\tPost index\tu\tTau_Rec\n" + BODY.replace(" ", "\t"), ("U", "tau_rec")),
        ('"i";"j";"weight";"delay";\n"0";"1";"0.5";"1.5";\n"2";"0";"-0.25";"2";\n', NAMES),
        ("weight,target,source,delay\n0.5,1,0,1.5\n-0.25,0,2,2\n", NAMES),
        ("  0,  1, .5, 15e-1 # strong\n\n# weak\n2, 0, \N{MINUS SIGN}0.25, +2.\n", None),
        ("0;1;0,5;1,500\n2;0;-0,25;2\n", None),
        ("0\t1\t0,5\t1,5\n2\t0\t-0,25\t2\n", None),
        ('0,1,"0,5","1,5"\n2,0,"-0,25",2\n', None),
        ("# délais en ms\n".encode("cp1252") + BODY.encode(), None),
    ],
)
def test_the_same_table_saved_in_many_ways(read, content, names):
    assert read(content) == (ROWS, names)


def test_a_name_that_pynn_spelt_out(read):
    assert read(f"# columns = {['i', 'j', *'weight']}\n0 1 0.5\n") == ([[0, 1, 0.5]], ("weight",))


@pytest.mark.parametrize("header", [DECLARED, "i,j,weight,delay"])
def test_a_header_alone_is_an_empty_table(tmp_path, header):
    (tmp_path / "empty").write_text(header)
    table, names = read_connections(tmp_path / "empty")
    assert (table.shape, names) == ((0, 4), NAMES)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (BODY + "1 1 0.5\n", 3, "expected 4 columns, as on line 1, but found 3"),
        (DECLARED + "0 1 0.5\n", 2, "expected 4 columns"),
        (BODY + "\n1 1 O.5 1\n", 4, "'O.5' in column 3 is not a finite number"),
        (BODY + "1 1 1_0 1\n", 3, "not a finite number"),
        (BODY + "1 1 nan 1\n", 3, "not a finite number"),
        (BODY + "1 1 1e999 1\n", 3, "not a finite number"),
        ("x 1 0.5 1.5\n" + BODY, 1, "not a finite number"),
        ("0 x 0.5 1.5\n" + BODY, 1, "neither a row of numbers nor a header"),
        ("0 x 0.5 1.5\n# note\n" + BODY, 1, "neither a row of numbers nor a header"),
        (DECLARED + "oops\n" + BODY, 2, "neither a row of numbers nor a header"),
        ("a b delay weight\n" + BODY, 1, "names the source and target"),
        ("0.5 1 0.5 1\n", 1, "not a cell index"),
        (BODY + "1 -1 0.5 1\n", 3, "'-1' in column 2 is not a cell index"),
        ("1e300 1\n", 1, "not a cell index"),
        (BODY + "#N/A 1 0.5 1\n", 3, "spreadsheet's error"),
        ("#REF!,1,0.5,1\n0,1,0.5,1\n", 1, "spreadsheet's error"),
        ("0,1,,1.5\n", 1, "column 3 is empty"),
        ("0 1 0,5 1,5\n", 1, "could be a separator"),
        ("0,1,0,5,1,5\n", 1, "decimal commas"),
        ("i,j,weight,delay\n0,1,0,5,1,5\n", 2, "Decimal commas"),
        ("0;1;1,234;2\n", 1, "thousands"),
        ("1,000;1;0,5;2\n", 1, "thousands"),
        ("1.000;1;0,5;2\n", 1, "could be a separator"),
        ("i j weight weight\n" + BODY, 1, "a name of its own"),
        (DECLARED + "i j delay weight\n" + BODY, 2, "differ"),
        ("# columns = list('ij')\n0 1\n", 1, "list of names"),
        ("# columns = [1, 2]\n0 1\n", 1, "list of names"),
        pytest.param("# columns = " + "[" * 5000 + "\n0 1\n", 1, "list of names", id="nested"),
        pytest.param(BODY + "1" * 2_000_000, 3, "characters long", id="long line"),
        (BODY.encode("utf-16"), 1, "UTF-8"),
        (BODY.encode() + bytes(range(9)), 3, "binary"),
    ],
)
def test_faults_name_the_file_line_and_cause(read, content, line, cause):
    with pytest.raises(FileError, match=rf"net\.conn, line {line}: .*{re.escape(cause)}"):
        read(content)


@pytest.mark.parametrize("content", ["", "\n\n", "Dear reader,\nthis is a letter.\n"])
def test_a_file_without_a_table_is_refused(read, content):
    with pytest.raises(FileError, match="holds no connections"):
        read(content)


def test_missing_files_and_folders_are_refused(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(FileError, match="Cannot read"):
            read_connections(path)


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(connections, "MAX_BYTES", len(BODY) - 1)
    with pytest.raises(FileError, match="too large"):
        read(BODY)


def test_values_and_line_numbers_survive_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "BLOCK_CHARACTERS", 1000)
    rng = np.random.default_rng(0)
    table = np.hstack([rng.integers(0, 10**6, (500, 2)), rng.normal(size=(500, 2))])
    np.savetxt(path := tmp_path / "saved", table, delimiter="\t", header=DECLARED.strip(), comments="")
    assert np.array_equal(read_connections(path)[0], table)
    path.write_text(path.read_text() + "1\t2\n")
    with pytest.raises(FileError, match="line 502:"):
        read_connections(path)


def test_random_layouts_give_the_same_table(read):
    rng = random.Random(0)
    for _ in range(300):
        rows = [[rng.randrange(5000), rng.randrange(5000), rng.gauss(), rng.random()] for _ in range(rng.randint(1, 6))]
        separator, quote = rng.choice(["\t", " ", "   ", ",", ", ", ";"]), rng.choice(["", '"'])
        header = rng.choice([[], [["i", "j", *NAMES]], [["SOURCE", "Target", "Weight", "DELAY"]]])
        ending = rng.choice(["", separator]) + rng.choice(["\n", "\r\n", "\n\n"])
        text = "".join(separator.join(f"{quote}{cell}{quote}" for cell in row) + ending for row in header + rows)
        assert read(rng.choice(["", "\ufeff", "My network\n"]) + text) == (rows, NAMES if header else None)


def test_damaged_files_give_a_valid_table_or_a_file_error(read):
    rng = random.Random(1)
    samples = [DECLARED + BODY, "i,j,weight,delay\n" + BODY.replace(" ", ","), BODY.replace(" ", ";")]
    for _ in range(2000):
        data = bytearray(rng.choice(samples).encode())
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(data))
            byte = rng.choice([rng.randrange(256), rng.choice(b"\t\n\r ,;.\"'#-e09[]")])
            data[place : place + rng.randint(0, 2)] = [byte] * rng.randint(0, 2)
        try:
            rows, names = read(bytes(data))
        except FileError as error:
            assert "net.conn" in str(error)
            continue
        for row in rows:
            assert np.isfinite(row).all() and all(index >= 0 and index.is_integer() for index in row[:2])
            assert names is None or len(row) == 2 + len(names)
