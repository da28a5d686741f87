import gzip
import tracemalloc

import pytest

import gxstats as gx
from gxstats.io import decoding, limits


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    path = tmp_path / "large.csv"
    with path.open("wb") as stream:
        stream.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(gx.InputError, match="more than 4 GiB"):
        gx.read_expression(path)


def test_compressed_content_is_measured_before_it_is_kept(file, monkeypatch):
    monkeypatch.setattr(decoding, "_MAX_BUFFERED_BYTES", 2**20)
    monkeypatch.setattr(limits, "MAX_BYTES", 2**26)
    block = b"A,1\n" * 2**18
    assert decoding.read_bytes(file(gzip.compress(block) * 3)) == block * 3
    path = file(gzip.compress(block) * 65)
    tracemalloc.start()
    with pytest.raises(gx.InputError, match="which is the limit"):
        gx.read_expression(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_LINES", "MAX_COLUMNS"])
def test_too_many_cells_lines_or_columns(limit, file, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(gx.InputError, match="limit"):
        gx.read_expression(file("gene,S1,S2 / A,1,2 / B,3,4"))


def test_a_sheet_whose_dimension_exceeds_the_cell_limit(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["CV600000"] = "gene", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(gx.InputError, match="600,000 rows of 100 columns"):
        gx.read_expression(tmp_path / "book.xlsx")
