"""Recognizes the displays whose own formats would mislead an agent, or tell it nothing.

Each recognizer returns a `Reading`, or None if the display is not of its kind. They run on the
event loop, so they only search. Parsing waits in the functions that a `Reading` holds.
"""

import html
import json
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from ..inkernel.formats import BOKEH_DOCUMENT, EXPRESSION
from .bounds import valid_text
from .charts import bokeh, bokeh_document, bokeh_page, plotly
from .embedded import embedded_files
from .html_text import page_text
from .readings import File, Reading

# Plain text that says nothing: a default `repr`, R's apology for a widget, or no text at all.
_UNINFORMATIVE = re.compile(
    r"<[\w.<>]{1,200} (object|at 0x\w{1,16}|object at 0x\w{1,16})>"
    r"|<Figure size [\d.x]{3,30} with \d{1,6} Axes>"
    r"|HTML widgets cannot be represented in plain text \(need html\)|"
)
_EMPTY_FIGURE = re.compile(r"<Figure size [\d.x]{3,30} with 0 Axes>")
_LOADER_TYPES = ("application/vnd.bokehjs_load.v0+json", "application/vnd.holoviews_load.v0+json")
# Words that only a loader's HTML has: Bokeh's banner, and the logos of HoloViews.
_BANNERS = ('class="bk-notebook-logo"', '<div class="logo-block">')
# Where Bokeh's next display will draw.
_BOKEH_PLACEHOLDER = re.compile(
    r"(?>\s{0,99}<div [^<>]{0,200}data-root-id=[^<>]{0,200}></div>){1,50}+\s{0,99}"
)
_INVISIBLE_ELEMENT = re.compile(r"\s{0,1000}<(script|style|link|meta)\b")
_MAX_INVISIBLE_ELEMENTS = 100
_SCRIPT_TYPES = ("application/javascript", "text/javascript")
# The `repr` of a string that starts with a tag.
_MARKUP_STRING = re.compile(r"""['"](?:\s|\\[nrt]){0,100}<[!?a-zA-Z]""")
_SVG_STRING = re.compile(r"""['"](?:\s|\\[nrt]){0,100}<(\?xml|svg)""")
_NOT_PROSE = ("<script", "<style", "<svg", "<table", "srcdoc=", ";base64,")
# Each cell of a styled table has some 70 characters of markup.
_MAX_STYLED_TABLE_CHARS = 3_000_000


class Display(NamedTuple):
    """What a recognizer looks at."""

    data: dict[str, Any]
    """The formats, by MIME type. Those that are not JSON are strings."""
    inline_bytes: int
    """Text above this size needs a file."""

    @property
    def plain(self) -> str:
        return str(self.data.get("text/plain", ""))

    @property
    def html(self) -> str:
        return str(self.data.get("text/html", ""))

    @property
    def has_informative_text(self) -> bool:
        return is_informative(self.plain)


def is_informative(plain_text: str) -> bool:
    """False for text that only names a display's class."""
    return not _UNINFORMATIVE.fullmatch(plain_text)


def recognize(display: Display) -> Reading | None:
    """The reading of the first recognizer that knows this display."""
    if display.data.keys() == {"text/plain"}:  # most results, which must stay quick
        return _empty_figure(display) or _markup_string(display)
    has_image = any(mime.startswith("image/") for mime in display.data)
    for recognizer in (_formula,) if has_image else _RECOGNIZERS:
        if reading := recognizer(display):
            return reading
    return None


def _empty_figure(display: Display) -> Reading | None:
    """pyplot opens one for a call such as `tight_layout()` after `show()`, and it has no image."""
    return Reading() if _EMPTY_FIGURE.fullmatch(display.plain) else None


def _formula(display: Display) -> Reading | None:
    """A picture of a formula costs more than its text, and is easier to misread."""
    expression = display.data.get(EXPRESSION)
    # A kernel without our additions sends only LaTeX, and a drawing in characters.
    if expression is None and "image/png" in display.data:
        latex = display.data.get("text/latex", "")
        expression = latex if latex.startswith("$\\displaystyle") else None
    if expression is None:
        return None
    return _text_reading(expression, display)._replace(replaces_plain_text=True)


def _loader(display: Display) -> Reading | None:
    """It prepares a browser for later displays, and shows at most a logo."""
    page = display.html
    is_loader = any(mime in display.data for mime in _LOADER_TYPES)
    if "text/plain" not in display.data:
        is_loader |= any(banner in page for banner in _BANNERS)
        is_loader |= '"panel.models.browser.BrowserInfo"' in page
        is_loader |= _BOKEH_PLACEHOLDER.fullmatch(page) is not None
    if (
        page
        and not display.has_informative_text
        and display.data.keys() <= {"text/html", "text/plain"}
    ):
        is_loader |= _is_invisible(page)
    return Reading() if is_loader else None


def _is_invisible(page: str) -> bool:
    """Whether it has only scripts and styles."""
    position = 0
    for _ in range(_MAX_INVISIBLE_ELEMENTS):
        element = _INVISIBLE_ELEMENT.match(page, position)
        if element is None:
            return not page[position:].strip()
        end_tag = f"</{element[1]}>" if element[1] in ("script", "style") else ">"
        end = page.find(end_tag, element.end())
        if end < 0:
            return False
        position = end + len(end_tag)
    return False


def _bokeh_plot(display: Display) -> Reading | None:
    """Bokeh sends its document in a script, and HoloViews and Panel send theirs in HTML."""
    source = display.data.get(BOKEH_DOCUMENT, "")
    if any(
        mime.endswith(("bokehjs_exec.v0+json", "holoviews_exec.v0+json")) for mime in display.data
    ):
        source = display.data.get("application/javascript") or display.html
    if not bokeh_document.has_document(source):
        return None

    def page() -> bytes:
        try:
            return bokeh_page.page(next(bokeh_document.find_documents(source))).encode()
        except Exception as error:  # a document can be malformed in any way
            raise ValueError("its Bokeh document cannot be read") from error

    def text() -> str:
        try:
            return bokeh.markup_text(next(bokeh_document.find_documents(source)))
        except Exception:  # the failure to write the page is reported
            return ""

    file = File("text/html", ".html", len(source), page, is_bokeh_page=True)
    return Reading(file, text if '"panel.models.markup.HTML"' in source else None)


def _attribute_list(display: Display) -> Reading | None:
    """The HTML of a scikit-learn estimator or of a Bokeh model only lays out its attributes."""
    markers = ('class="sk-top-container', '<b title="bokeh.')
    if display.has_informative_text and any(marker in display.html for marker in markers):
        return _text_reading(display.plain, display)
    return None


def _framed_page(display: Display) -> Reading | None:
    """folium puts a whole page in a frame, beside a message for a notebook that is not trusted."""
    if display.html.count('<iframe srcdoc="') != 1 or "Notebook Trusted" not in display.html:
        return None
    return Reading(File("text/html", ".html", len(display.html), lambda: _unframed(display.html)))


def _unframed(page: str) -> bytes:
    escaped = page.partition('<iframe srcdoc="')[2].partition('"')[0]
    return valid_text(html.unescape(escaped)).encode()


def _plotly_fragment(display: Display) -> Reading | None:
    """It draws only after a loader, so its JSON is of more use than its HTML."""
    page = display.html
    if page.count('class="plotly-graph-div"') != 1 or "Plotly.newPlot(" not in page:
        return None
    if "cdn.plot.ly" in page or "plotly.js v" in page or plotly.is_animated(page):
        return None

    def figure() -> bytes:
        for found in plotly.find_figures(page):
            return json.dumps(found).encode()
        raise ValueError("its Plotly figure cannot be read")

    return Reading(File("application/vnd.plotly.v1+json", ".plotly.json", len(page), figure))


def _player_or_chart(display: Display) -> Reading | None:
    """An Altair chart or a matplotlib animation. Its only text is on its buttons."""
    if "vegaEmbed" in display.html or "new Animation(frames" in display.html:
        return Reading(_page_file(display))
    return None


def _styled_table(display: Display) -> Reading | None:
    """Of great_tables or a pandas Styler. The values are text, and the file has the colours."""
    page = display.html
    is_table = '<table class="gt_table' in page or '<table id="T_' in page
    if not is_table or (display.has_informative_text and not display.plain.startswith("GT(")):
        return None
    return Reading(_page_file(display), lambda: page_text(page, _MAX_STYLED_TABLE_CHARS))


def _embedded_media(display: Display) -> Reading | None:
    """Images, sounds and videos in data URLs. Beside a real `repr`, they are only decoration."""
    page = display.html
    markup = page or display.data.get("text/markdown", "")
    if display.has_informative_text and not page.startswith("<img"):
        return None
    embedded = embedded_files(markup)
    if not embedded or "<script" in page:  # a script's images are its icons
        return None
    files = [File.of_embedded(found) for found in embedded]
    rest_size = len(markup) - sum(len(found.encoded) for found in embedded)
    if rest_size > display.inline_bytes:
        files.insert(
            0, _page_file(display) if page else File.of_text("text/markdown", ".md", markup)
        )
    return Reading(files[0], lambda: page_text(page) if page else markup, tuple(files[1:]))


def _scripted_page(display: Display) -> Reading | None:
    """What it draws is not in its text."""
    page = display.html
    if display.has_informative_text or not any(
        tag in page for tag in ("<script", "<svg", "srcdoc=")
    ):
        return None
    if any(mime.endswith("json") for mime in display.data):  # a chart, and its fallback
        return None
    if 'class="sk-top-container' in page:
        return Reading(_page_file(display))
    return Reading(_page_file(display), lambda: page_text(page))


def _script(display: Display) -> Reading | None:
    script = next((display.data[mime] for mime in _SCRIPT_TYPES if mime in display.data), None)
    if script is None or display.has_informative_text or display.html:
        return None
    return Reading(File.of_text("text/javascript", ".js", script))


def _markup_string(display: Display) -> Reading | None:
    """A long string of HTML or SVG, as `to_jshtml()` and `to_html()` return."""
    quoted = display.plain
    if len(quoted) <= display.inline_bytes or not _MARKUP_STRING.match(quoted):
        return None
    if not any(words in quoted for words in _NOT_PROSE):
        return None

    def content() -> bytes:
        with warnings.catch_warnings(action="ignore"):  # of escapes that `repr` never writes
            markup = quoted[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")
        return _unframed(markup) if "Notebook Trusted" in markup else valid_text(markup).encode()

    def text() -> str:
        try:
            return page_text(content().decode())
        except ValueError:  # the failure to write the file is reported
            return ""

    is_svg = _SVG_STRING.match(quoted) and "<svg" in quoted[:1000]
    mime, extension = ("image/svg+xml", ".svg") if is_svg else ("text/html", ".html")
    file = File(mime, extension, len(quoted), content)
    is_table = "<table" in quoted and "<script" not in quoted
    return Reading(file, text if is_table else None, replaces_plain_text=True)


def _text_reading(text: str, display: Display) -> Reading:
    is_long = len(text) > display.inline_bytes
    return Reading(File.of_text("text/plain", ".txt", text) if is_long else None, lambda: text)


def _page_file(display: Display) -> File:
    return File.of_text("text/html", ".html", display.html)


# In order: the first that knows a display decides.
_RECOGNIZERS: tuple[Callable[[Display], Reading | None], ...] = (
    _formula,
    _loader,
    _bokeh_plot,
    _attribute_list,
    _framed_page,
    _plotly_fragment,
    _player_or_chart,
    _styled_table,
    _embedded_media,
    _scripted_page,
    _script,
)
