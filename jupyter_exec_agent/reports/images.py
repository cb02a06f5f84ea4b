"""Images as data URLs."""

import base64
import io
import re
import warnings
from xml.etree import ElementTree

from PIL import Image

_SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"
_ACTIVE_ELEMENTS = {"script", "foreignObject", "animate", "set"}
_LOCAL_TARGET = re.compile(r"#|data:image/(?:png|jpeg|gif|webp)[;,]")
_OUTSIDE_STYLE = re.compile(
    r"""@import[^;]*;?|url\((?![\s"']*+(?:#|data:))[^)]*\)?""", re.IGNORECASE
)


def raster_url(content: bytes) -> str:
    """The content decides the type, and not the file's name. Raises ValueError if it is broken."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP"))
            image.verify()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("it is not a valid PNG, JPEG, GIF or WebP image") from None
    # Pillow calls a camera's JPEG with several frames MPO, which browsers do not know.
    subtype = "jpeg" if image.format == "MPO" else str(image.format).lower()
    return _data_url(f"image/{subtype}", content)


def svg_url(content: bytes) -> str:
    """Raises ValueError if it is broken.

    In an `img`, an SVG runs no script and loads nothing. But a reader can open it in a tab of its
    own, so scripts and outside references are removed too.
    """
    try:
        root = ElementTree.fromstring(content)
        if root.tag == "svg":  # written for a page, where it needs no namespace
            root.set("xmlns", _SVG_NAMESPACE.strip("{}"))
            root = ElementTree.fromstring(ElementTree.tostring(root))
        if root.tag != f"{_SVG_NAMESPACE}svg":
            raise ValueError("it is not an SVG image")
        _make_inert(root)
        return _data_url("image/svg+xml", ElementTree.tostring(root, encoding="utf-8"))
    except (ElementTree.ParseError, LookupError, RecursionError) as error:
        raise ValueError(f"it is not a valid SVG image ({error})") from None


def _make_inert(element: ElementTree.Element) -> None:
    element.tag = element.tag.removeprefix(_SVG_NAMESPACE)
    if element.tag == "svg":
        element.set("xmlns", _SVG_NAMESPACE.strip("{}"))
    if element.tag == "style":
        element.text = _OUTSIDE_STYLE.sub("", element.text or "")
    for name, value in list(element.attrib.items()):
        is_link = name.rpartition("}")[2] == "href"
        if name.lower().startswith("on") or (is_link and not _LOCAL_TARGET.match(value)):
            del element.attrib[name]
        else:
            element.set(name, _OUTSIDE_STYLE.sub("", value))
    element[:] = [
        child
        for child in element
        if child.tag.startswith(_SVG_NAMESPACE)
        and child.tag.removeprefix(_SVG_NAMESPACE) not in _ACTIVE_ELEMENTS
    ]
    for child in element:
        _make_inert(child)


def _data_url(mime: str, content: bytes) -> str:
    return f"data:{mime};base64,{base64.b64encode(content).decode()}"
