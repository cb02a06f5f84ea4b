"""Makes a page that draws a Bokeh document by itself. A notebook's output needs an earlier one."""

import importlib.metadata
import json
import re
from pathlib import Path

from .bokeh_document import Document

_BOKEH_URL = "https://cdn.bokeh.org/bokeh/release/{bundle}-{version}.min.js"
_PANEL_URL = "https://cdn.holoviz.org/panel/{version}/dist/panel.min.js"
_VERSION = r"\d[\w.-]{0,30}"
_PANEL_VERSION = re.compile(rf"cdn\.holoviz\.org/panel/({_VERSION})/")
# Each URL that `page` writes, the package that has the same script, and its path there.
_INSTALLED_SCRIPTS = [
    (
        re.compile(rf'<script src="[^"]{{1,40}}/(bokeh(?:-[a-z]+)?)-({_VERSION})\.min\.js">'),
        "bokeh",
        "bokeh/server/static/js/{}.min.js",
    ),
    (
        re.compile(rf'<script src="[^"]{{1,40}}/(panel)/({_VERSION})/dist/panel\.min\.js">'),
        "panel",
        "panel/dist/{}.min.js",
    ),
]
_WIDGET = re.compile(
    "Slider|Button|Select(?!ion|Tool)|Input|Picker|Toggle|Group|Div|Paragraph|PreText|Choice|Spinner|Dropdown"
    "|Switch|Checkbox|Progress|DataTable"
)
# It links a Panel layout to its kernel, and draws nothing.
_COMM_MANAGER = "panel.models.comm_manager.CommManager"
_PAGE = """\
<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<title>Bokeh</title>
{scripts}
</head>
<body>
{elements}
<script>Bokeh.embed.embed_items({documents}, {items});</script>
</body>
</html>
"""


def page(document: Document) -> str:
    roots = [root["id"] for root in document.json["roots"] if document.name(root) != _COMM_MANAGER]
    element_ids = {root: f"root-{number}" for number, root in enumerate(roots)}
    documents = _script_json({"document": document.json})
    return _PAGE.format(
        scripts="\n".join(f'<script src="{url}"></script>' for url in _urls(document, documents)),
        elements="\n".join(f'<div id="{element}"></div>' for element in element_ids.values()),
        documents=documents,
        items=_script_json([{"docid": "document", "roots": element_ids, "root_ids": roots}]),
    )


def with_installed_scripts(page: str) -> str:
    """The page with the scripts in it, so that it needs no network. It blocks.

    A script stays a link unless the server has the very version that the kernel has.
    """
    head, separator, body = page.partition("</head>")
    lines = [_installed_script(line) or line for line in head.split("\n")]
    return "\n".join(lines) + separator + body


def _installed_script(tag: str) -> str | None:
    for pattern, package, path in _INSTALLED_SCRIPTS:
        if found := pattern.match(tag):
            try:
                installed = importlib.metadata.distribution(package)
                if installed.version == found[2]:
                    file = Path(str(installed.locate_file(path.format(found[1]))))
                    return f"<script>{file.read_text('utf-8')}</script>"
            except (importlib.metadata.PackageNotFoundError, OSError):
                return None
    return None


def _urls(document: Document, text: str) -> list[str]:
    """Only the bundles that the document needs, as together they are over 4 MB."""
    version = document.json["version"]
    if not re.fullmatch(_VERSION, version):
        raise ValueError("its Bokeh version is not valid")
    names = " ".join({model["name"] for model in document.models.values()})
    panel = _PANEL_VERSION.search(text)
    needed = {
        "bokeh": True,
        "bokeh-gl": '"webgl"' in text,
        "bokeh-widgets": panel or _WIDGET.search(names),
        "bokeh-tables": panel or "DataTable" in names,
        "bokeh-mathjax": "$$" in text or re.search(r"\b(TeX|MathML)\b", names),
    }
    urls = [_BOKEH_URL.format(bundle=name, version=version) for name in needed if needed[name]]
    return [*urls, _PANEL_URL.format(version=panel[1])] if panel else urls


def _script_json(value: object) -> str:
    """JSON that cannot end the script that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
