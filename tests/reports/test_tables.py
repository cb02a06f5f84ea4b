"""A report's tables read right, fit a page, and say what they leave out."""

import pandas as pd
import pytest


def numbers(page):
    return [cell["text"] for cell in page.find("td") if "number" in cell.get("class", "")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_csv_from_a_spreadsheet_reads_right(project, encoding):
    text = "Stadt;Größe\r\nKöln <b>;1.084,5\r\nDüsseldorf;-620,0\r\n"
    project.write("a.csv", text.encode(encoding))
    page = project.page("![Städte](a.csv)")
    assert page.texts("th") == ["Stadt", "Größe"]
    assert page.texts("td") == ["Köln <b>", "1.084,5", "Düsseldorf", "-620,0"]
    assert numbers(page) == ["1.084,5", "-620,0"]


def test_a_large_table_is_cut_and_split_and_says_so(project):
    frame = pd.DataFrame({f"c{number}": range(1000, 1250) for number in range(40)})
    frame.to_csv(project.root / "a.tsv", sep="\t", index=False)
    page = project.page("![](a.tsv)")
    assert "The first 100 of 250 rows. The first 30 of 40 columns." in page.text
    headings = page.texts("th")
    assert list(dict.fromkeys(headings)) == list(frame.columns[:30])
    assert headings.count("c0") == len(page.find("table")) == 3


def test_only_unrounded_numbers_are_rounded(project):
    project.write("a.csv", "mean,small,latitude\n3700.662251655629,1.23456789012e-09,51.5073509\n")
    page = project.page("![](a.csv)")
    assert page.texts("td") == ["3700.66", "1.2346e-09", "51.5073509"]
    assert "rounded" in page.text


@pytest.mark.integration
def test_a_parquet_file_is_a_table(project):
    pd.DataFrame({"name": ["a", None], "n": [1, 2]}).to_parquet(project.root / "a.parquet")
    assert project.page("![](a.parquet)").texts("td") == ["a", "1", "", "2"]


def test_a_styled_table_keeps_its_colours_and_is_cut(project):
    styler = pd.DataFrame({"n": range(150)}).style.highlight_min(color="gold")
    project.write("a.html", styler.to_html(doctype_html=True))
    page = project.page("![](a.html)")
    assert [cell.get("style") for cell in page.find("td")] == ["background-color:gold"] + [
        None
    ] * 99
    assert "The first 100 of 150 rows." in page.text


def test_a_markdown_table_aligns_its_numbers(project):
    page = project.page("|a|b|c|\n|-|-|:-:|\n|2 cats|$1,200|x|\n|7|**5%**|y|\n|8|n/a|z|")
    assert numbers(page) == ["$1,200", "5%", "n/a"]
    assert page.find("td")[2]["style"] == "text-align:center"


@pytest.mark.parametrize(("cell", "tables"), [("$112,345,678.67", 2), ("some words " * 9, 1)])
def test_a_markdown_table_is_split_only_if_it_cannot_wrap(project, cell, tables):
    page = project.page("|a|b|c|d|e|f|\n" + "|-" * 6 + "|\n" + f"|{cell}" * 6 + "|")
    assert len(page.find("table")) == tables
    assert set(page.texts("th")) == set("abcdef")
