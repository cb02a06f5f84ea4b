"""Makes untrusted HTML safe for a page that runs no script and loads nothing."""

import re
from collections.abc import Callable

import nh3

CONTENT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'"
)

_MATHML_TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom"),
    *("mfrac", "msqrt", "mroot", "menclose", "mtable", "mtr", "mtd"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover"),
}
_MATHML_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "mathcolor", "mathsize"),
    *("accent", "accentunder", "fence", "form", "largeop", "movablelimits", "stretchy"),
    *("lspace", "rspace", "minsize", "maxsize", "width", "height", "depth", "voffset"),
    *("linethickness", "columnalign", "notation"),
}
_TAGS = (nh3.ALLOWED_TAGS | _MATHML_TAGS | {"tfoot"}) - {"area", "map"}
_ATTRIBUTES = {
    **nh3.ALLOWED_ATTRIBUTES,
    **dict.fromkeys(_MATHML_TAGS, _MATHML_ATTRIBUTES),
    **{cell: nh3.ALLOWED_ATTRIBUTES[cell] | {"style"} for cell in ("td", "th")},
}
# The classes that the style sheets know. Some are those of pandas and great_tables.
_CELL_CLASSES = {"number", "long", "gt_left", "gt_center", "gt_right", "gt_title", "gt_subtitle"}
_CLASSES = {
    "td": _CELL_CLASSES | {"gt_sourcenote", "gt_footnote", "data"},
    "th": _CELL_CLASSES | {"col_heading"},
    "table": {"fitted", "dataframe"},
    "p": {"note", "described"},
    "figure": {"table"},
    "code": {"latex"},
}
_STYLE_PROPERTIES = {
    *("color", "background", "background-color"),
    *("font-style", "font-weight", "text-align", "text-decoration"),
}
# Words, numbers, colours and gradients. Without `\`, `url(` cannot be spelled another way.
_STYLE_VALUE = re.compile(r"(?:(?:rgba?|hsla?|linear-gradient)\(|[\w\s#%.,)-])+", re.ASCII)
_LINK = re.compile(r"https?://|mailto:")


def _embedded_only(url: str) -> str | None:
    return url if url.startswith("data:image/") else None


def sanitize(markup: str, image_url: Callable[[str], str | None] = _embedded_only) -> str:
    """`image_url` takes an image's URL, and gives a data URL or None. It must not raise.

    Relative links lose their target, because the page is read away from the workspace.
    """

    def filter_attribute(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            return image_url(value) if tag == "img" else None
        if attribute in ("href", "cite"):
            return value if _LINK.match(value) else None
        if attribute == "style":
            return _safe_style(value)
        return value

    return nh3.clean(
        markup,
        tags=_TAGS,
        clean_content_tags={"script", "style", "title", "iframe", "noscript", "audio", "video"},
        attributes=_ATTRIBUTES,
        allowed_classes=_CLASSES,
        attribute_filter=filter_attribute,
        url_schemes={"data", "http", "https", "mailto"},
    )


def _safe_style(style: str) -> str | None:
    kept = []
    for declaration in style.split(";"):
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if name in _STYLE_PROPERTIES and _STYLE_VALUE.fullmatch(value):
            kept.append(f"{name}:{value}")
    return ";".join(kept) or None
