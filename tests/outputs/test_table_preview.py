"""A person pages through a table's file."""

import datetime
import io

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from jupyter_exec_agent.errors import InvalidArgument
from jupyter_exec_agent.outputs.table_preview import read_table

TEXT = 'city,note\nZürich,"a, b"\nGenève,"two\nlines"\nBern,\n'
ROWS = [["Zürich", "a, b"], ["Genève", "two\nlines"], ["Bern", ""]]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        TEXT.rstrip().encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("cp1252"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace(',"', ';"').replace("y,", "y;").replace("n,", "n;").encode(),
        TEXT.replace(',"', '\t"').replace("y,", "y\t").replace("n,", "n\t").encode("utf-16"),
        (TEXT + ",\n\n").encode(),
        ("sep=,\r\n" + TEXT).encode("utf-8-sig"),
        ("# Logger 7\n# saved on 1 May, 10:00\n\n" + TEXT).encode(),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(saved):
    page = read_table(io.BytesIO(saved), "a.csv", 1, 10)
    assert (page.columns, page.rows, page.total_rows) == (["city", "note"], ROWS, 3)


def test_a_title_above_the_header_and_cells_beyond_it_are_kept():
    page = read_table(io.BytesIO(b"Sales,\na,b\n1,2\n3,4\n5,6,7\n"), "a.csv", 2, 10)
    assert (page.title_lines, page.columns) == (["Sales"], ["a", "b", ""])
    assert page.rows == [["3", "4", ""], ["5", "6", "7"]]


@pytest.mark.parametrize(
    ("saved", "title_lines", "columns", "rows"),
    [
        (b"Preis\n1,5\n2,75\n3\n", [], ["Preis"], [["1,5"], ["2,75"], ["3"]]),
        (b"sep=;\na,b;c\n1,5;2\n", [], ["a,b", "c"], [["1,5", "2"]]),
        (b"# a, b\nt,c,h\n1,2\n", ["# a, b"], ["t", "c", "h"], [["1", "2", ""]]),
        (b"# Fit\n# x,y\n1e+00,2.5\n", ["# Fit"], ["# x", "y"], [["1e+00", "2.5"]]),
        (b"1,5\n2,7\n", [], ["1", "5"], [["2", "7"]]),
    ],
)
def test_the_header_is_told_from_comments_and_from_numbers(saved, title_lines, columns, rows):
    page = read_table(io.BytesIO(saved), "a.csv", 1, 10)
    assert (page.title_lines, page.columns, page.rows) == (title_lines, columns, rows)


def test_only_the_start_of_a_large_csv_is_read():
    file = io.BytesIO("é,b\n".encode() + b"1234567,1234567\n" * 600_000)
    page = read_table(file, "a.csv", 1, 100)
    assert (len(page.rows), page.next_row, page.total_rows) == (100, 101, None)
    assert file.tell() < 2**20
    last = read_table(file, "a.csv", 599_999, 100)
    assert (len(last.rows), last.next_row, last.total_rows) == (2, None, 600_000)


def test_an_empty_csv_has_no_rows():
    page = read_table(io.BytesIO(b""), "a.csv", 1, 10)
    assert (page.columns, page.rows, page.total_rows) == ([], [], 0)


@pytest.mark.parametrize(
    ("saved", "cause"), [(bytes(range(256)), "not text"), (b"a,b\n" + b"1," * 2**20, "1 MiB")]
)
def test_what_is_no_table_is_refused_with_the_cause(saved, cause):
    with pytest.raises(InvalidArgument, match=f"a.csv.*{cause}"):
        read_table(io.BytesIO(saved), "a.csv", 1, 10)


@pytest.mark.integration
def test_parquet_is_read_from_the_middle_across_row_groups(tmp_path):
    count = 5000
    columns = {
        "n": range(count),
        "share": pyarrow.array([0.1, None] * (count // 2), pyarrow.float32()),
        "day": [datetime.date(2024, 2, 29)] * count,
        "tags": [["x" * 600]] * count,
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a", row_group_size=2000)
    with open(tmp_path / "a", "rb") as file:
        page = read_table(file, "a.parquet", 4000, 2)
    assert [row[:3] for row in page.rows] == [
        ["3999", None, "2024-02-29"],
        ["4000", "0.1", "2024-02-29"],
    ]
    assert len(page.rows[0][3]) == 500
    assert (page.columns, page.next_row, page.total_rows) == (list(columns), 4002, count)


@pytest.mark.integration
@pytest.mark.parametrize("more_columns", [0, 250])
def test_what_pandas_saved_reads_as_pandas_shows_it(tmp_path, more_columns):
    columns = {
        "month": pd.PeriodIndex(["2026-01", None], freq="M"),
        "quarter": pd.period_range("2026Q4", periods=2, freq="Q"),
        "wait": pd.to_timedelta([90, None], "m"),
        **{f"c{number}": [1, 2] for number in range(more_columns)},
    }
    times = pd.DatetimeIndex(["2026-01-02 10:00:00.000", "2026-01-02 10:00:00.050"], name="at")
    pd.DataFrame(columns, index=times).to_parquet(tmp_path / "a")
    with open(tmp_path / "a", "rb") as file:
        page = read_table(file, "a.parquet", 1, 2)
    assert page.columns[:4] == ["at", "month", "quarter", "wait"]
    assert [row[:4] for row in page.rows] == [
        ["2026-01-02 10:00:00", "2026-01", "2026Q4", "1:30:00"],
        ["2026-01-02 10:00:00.050000", None, "2027Q1", None],
    ]


@pytest.mark.integration
def test_a_parquet_file_that_is_cut_off_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"PAR1" + b"x" * 100)
    with open(tmp_path / "a", "rb") as file, pytest.raises(InvalidArgument, match="magic bytes"):
        read_table(file, "a.parquet", 1, 2)
