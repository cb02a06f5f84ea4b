"""A report from an agent's Markdown embeds its files, and runs and loads nothing."""

import base64
import json
import os

import pytest

from jupyter_exec_agent.errors import InvalidArgument, NotFound, OutsideSandbox, TooLarge

from .pages import image_bytes

HOSTILE = r"""
<script>alert(1)</script><style>@import "//example.org/a";</style>
<meta http-equiv="refresh" content="0;url=//example.org"><base href="//example.org">
<link rel="stylesheet" href="//example.org/b"><iframe src="//example.org"></iframe>
<form action="//example.org"><input name="a"></form><video src="//example.org/c"></video>
<svg onload="alert(1)"><image href="//example.org/d"/></svg><object data="//example.org"></object>
<table background="//example.org/e"><tr><td onclick="alert(1)"
style="color:red;background:url(//example.org/f);background:u\72l(//example.org/g)">kept</table>
</main></body><a href="javascript:alert(1)" ping="//example.org">a</a>
<a href="data:text/html,alert(1)">b</a>

[c](javascript:alert(1)) $\href{javascript:alert(1)}{x}$
$\style{background:url(//example.org/h)}{x}$ $\text{</math><img src=x onerror=confirm()>}$
[source](https://example.com/paper)
"""


def test_a_report_has_its_title_and_ends_with_its_session(project):
    project.add_run("Load")
    report = project.report("# Q3 <b>sales</b>\n\nUp.\n\n# Regions\n\n```sql\nSELECT 1\n```")
    page = project.read(report)
    assert report.path == "reports/q3-sales.html"
    assert report.size_bytes == (project.root / report.path).stat().st_size
    assert page.texts("title", "h1", "h2") == ["Q3 sales", "Q3 sales", "Regions"]
    assert page.texts("pre") == ["SELECT 1\n"]
    assert "secret_code" not in page.markup
    assert page.text.rstrip().endswith("sales (session-aa)")


def test_a_heading_that_differs_from_the_title_is_kept(project):
    assert project.page("# Summary", title="Q3").texts("h1", "h2") == ["Q3", "Summary"]


def test_nothing_that_runs_or_loads_survives(project):
    page = project.page(HOSTILE, title="</title><script>confirm()</script>")
    assert "alert" not in json.dumps([{**one, "text": ""} for one in page.elements])
    assert "example.org" not in page.markup
    assert not page.find("script", "iframe", "form", "input", "link", "base", "svg", "img", "video")
    assert len(page.find("style", "main")) == 2
    assert [one["href"] for one in page.elements if "href" in one] == ["https://example.com/paper"]
    assert [(cell["text"], cell["style"]) for cell in page.find("td")] == [("kept", "color:red")]
    (policy,) = (meta for meta in page.find("meta") if "http-equiv" in meta)
    assert policy["content"].startswith("default-src 'none';")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_embedded_as_the_type_that_it_really_is(project, kind):
    project.write("plot.png", image_bytes(kind=kind))
    page = project.page("![Sales of $x^2$](plot.png)")
    assert page.images == [image_bytes(kind=kind)]
    assert page.find("img")[0]["src"].startswith(f"data:image/{kind.lower()};")
    assert page.find("figcaption")
    assert page.find("msup")


def test_an_image_can_be_named_in_any_usual_way(project):
    project.write("my plots/größe #1.png", image_bytes())
    project.write("a.png", image_bytes())
    project.add_run(files={"attached.png": image_bytes("blue")})
    project.add_run(files={"attached.png": image_bytes()})
    ways = [
        "![](my plots/größe #1.png)",
        "![](<my plots/größe #1.png>)",
        "![](./a.png 'A title')",
        f"![]({project.root}/a.png)",
        "![](attached.png)",
        '<img src="a.png" width="200">',
        f"![](data:image/png;base64,{base64.b64encode(image_bytes()).decode()})",
    ]
    assert project.page("\n\n".join(ways)).images == [image_bytes()] * len(ways)


def test_an_svg_loses_its_scripts_and_outside_references(project):
    project.write(
        "a.svg",
        '<svg onload="alert(1)"><script>alert(1)</script><style>@import "//example.org";</style>'
        '<image href="http://example.org"/><use href="#dot" fill="url(#shade)"/>'
        '<text style="fill:url(//example.org)">kept</text></svg>',
    )
    (svg,) = map(bytes.decode, project.page("![](a.svg)").images)
    assert "alert" not in svg
    assert "example.org" not in svg
    for part in ('xmlns="http://www.w3.org/2000/svg"', "kept", '"#dot"', "url(#shade)"):
        assert part in svg


@pytest.mark.parametrize("form", ["![a]({})", '<img src="{}">'])
@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("missing.png", NotFound),
        ("../outside.png", OutsideSandbox),
        ("link.png", OutsideSandbox),
        ("https://example.org/a.png", InvalidArgument),
        ("//example.org/a.png", InvalidArgument),
        ("broken.png", InvalidArgument),
        ("broken.svg", InvalidArgument),
        ("script.py", InvalidArgument),
        ("prose.html", InvalidArgument),
        ("folder", InvalidArgument),
        ("huge.png", TooLarge),
    ],
)
def test_a_file_that_cannot_be_shown_is_an_error_that_names_it(project, form, path, error):
    (project.root.parent / "outside.png").write_bytes(image_bytes())
    (project.root / "link.png").symlink_to("../outside.png")
    for name in ("broken.png", "broken.svg", "script.py", "prose.html", "folder/a", "huge.png"):
        project.write(name, "words")
    os.truncate(project.root / "huge.png", 21 * 2**20)
    with pytest.raises(error) as refusal:
        project.report(form.format(path))
    assert path in refusal.value.message
    assert not (project.root / "reports").exists()


@pytest.mark.parametrize("markdown", ["a" * 500_001, "![](a.png) " * 201], ids=["text", "files"])
def test_a_report_has_limits(project, markdown):
    project.write("a.png", image_bytes())
    with pytest.raises(TooLarge):
        project.report(markdown)


def test_a_chart_that_needs_a_script_is_described_and_the_agent_is_told(project):
    figure = {"data": [{"type": "bar", "x": ["a"], "y": [3]}], "layout": {"title": "Sales"}}
    project.write("sales.json", json.dumps(figure))
    report = project.report("![Sales](sales.json)")
    assert 'Plotly chart "Sales"' in project.read(report).text
    (line,) = report.not_shown
    assert "sales.json" in line
    assert "PNG" in line
