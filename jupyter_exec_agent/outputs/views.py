"""Decides which stored outputs a front end shows from their files, or leaves out."""

from typing import Any

from ..models import Attachment, OutputView
from .bundles import INLINE_BYTES
from .readings import Reading
from .recognizers import Display, recognize

_SHOWN_TYPES = ("text/html", "image/", "audio/", "video/", "application/vnd.plotly")


def view_of(index: int, node: dict[str, Any], attachment: Attachment | None) -> OutputView | None:
    """None if the output's own formats show it."""
    data = node.get("data")
    if not data:
        return None
    reading = recognize(Display(data, INLINE_BYTES))
    if attachment is None:
        return OutputView(index=index, attachment=None) if reading == Reading() else None
    if not attachment.mime.startswith(_SHOWN_TYPES):
        return None
    # Such a chart relies on an earlier output in a notebook, while its file stands alone.
    is_chart = reading and reading.file and (reading.text is None or reading.file.is_bokeh_page)
    is_embedded = data.keys() & {attachment.mime, "text/html", "text/markdown"}
    if is_chart or not (is_embedded or reading):
        return OutputView(index=index, attachment=attachment)
    return None
