import gzip

import numpy as np
import pytest

from isocortex.errors import FileError
from isocortex.files.frames import Frame


def frame(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Frame(tmp_path / name)


def test_columns_are_numbers_or_text(tmp_path):
    table = frame(tmp_path, "size,colour,note,code\n1.5,red,,7\nNA, Blue ,,A7\n-2e3,none,,8\n")
    assert [table.kind(column) for column in range(4)] == ["number", "text", "missing", "text"]
    assert np.array_equal(table.numbers(0), [1.5, np.nan, -2000], equal_nan=True)
    assert table.cells(table.column("COLOUR")) == ["red", "Blue", "none"] and table.lines == [2, 3, 4]


@pytest.mark.parametrize("cell", ["1O", "inf", "1_0", "1e999"])
def test_a_mistake_among_numbers_is_named(tmp_path, cell):
    table = frame(tmp_path, "a,b\n" + "1,2\n" * 20 + f"1,{cell}\n")
    assert table.kind(1) == "number"
    with pytest.raises(FileError, match=f"line 22: '{cell}' in column 'b'"):
        table.numbers(1)


def test_columns_are_matched_by_name(tmp_path):
    table = frame(tmp_path, "B,extra,a,c,c\n1,2,3,4,5\n")
    assert table.matching(["a", "b"], "train.csv") == [2, 0]
    with pytest.raises(FileError, match=r"lacks the column 'd' of train\.csv"):
        table.matching(["a", "d"], "train.csv")
    with pytest.raises(FileError, match="2 columns named 'c'"):
        table.matching(["c"], "train.csv")


def test_a_compressed_table_is_unpacked(tmp_path):
    packed = gzip.compress(b"1 2.5  \n3 4  \n")
    table = frame(tmp_path, packed, "table.txt.gz")
    assert not table.has_header and table.numbers(1).tolist() == [2.5, 4]
    with pytest.raises(FileError, match="truncated"):
        frame(tmp_path, packed[:-9], "table.txt.gz")
