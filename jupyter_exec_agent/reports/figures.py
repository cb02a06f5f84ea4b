"""Chooses which of a run's attachments are its figures, and captions them."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable

from ..errors import ExecAgentError
from ..models import Attachment
from ..outputs.summaries import RASTER
from ..record.records import RunRecord
from ..workspace.folder import Folder
from .charts import is_chart
from .embedding import MAX_FILE_BYTES

_IMAGES = (*RASTER, "image/svg+xml")
# A chart's title, as its summary has it: after the kind of chart, or after an image's size.
_CHART_TITLE = re.compile(r'(?:[\w -]+ |(?:PNG|JPEG|GIF|WEBP|SVG) image[^"]*?; )"(.+?)"(?:;| \||$)')
_GENERATED_NAME = re.compile(r"(display|figure|fig|plot|chart|image|out|output|.?.?)[-_ ]?\d*")
_HEADER_BYTES = 1024
# A file's time comes from a coarser clock than a run's.
_CLOCK_SLACK_SECS = 0.02


def new_figures(
    workspace: Folder, run: RunRecord, summary_paths: Iterable[str], shown_hashes: set[str]
) -> list[Attachment]:
    """One form of each picture that the report lacks. All forms are added to `shown_hashes`.

    `summary_paths` are the files that the run's summaries show.
    """
    figures = []
    for forms in _forms_of_each_picture(run):
        if shown_hashes.isdisjoint(form.sha256 for form in forms):
            # A saved file usually has a higher resolution than its display, and a better name.
            figures.append(max(forms, key=lambda form: (form.mime in _IMAGES, form in run.files)))
        shown_hashes.update(form.sha256 for form in forms)
    displays = [figure for figure in figures if figure.mime in _IMAGES and figure not in run.files]
    saved_displays = sum(_is_saved_display(workspace, run, path) for path in set(summary_paths))
    if saved_displays == len(displays):  # with fewer, we cannot tell which are the same
        return [figure for figure in figures if figure not in displays]
    return figures


def caption_of(run: RunRecord, figure: Attachment) -> str:
    """The chart's title, or else a name that the code gave its file, or the run's description."""
    if title := _CHART_TITLE.match(figure.summary):
        return title[1]
    name = posixpath.basename(figure.path).partition(".")[0]
    if _GENERATED_NAME.fullmatch(name):
        return run.description or ""
    words = re.sub(r"[-_]+", " ", name).strip()
    return words[:1].upper() + words[1:]


def _forms_of_each_picture(run: RunRecord) -> Iterable[list[Attachment]]:
    figures = [one for one in run.attachments if one.mime in _IMAGES or is_chart(one.summary)]
    forms: dict[str, list[Attachment]] = {}
    group_of: dict[str, str] = {}
    for figure in figures:
        stem = posixpath.splitext(figure.path)[0]  # plot.png and plot.svg are one figure
        known_group = group_of.get(figure.same_as or "") or group_of.get(stem)
        group = known_group or _twin(figure, figures, run.files)
        group_of[figure.path] = group_of[stem] = group
        forms.setdefault(group, []).append(figure)
    return forms.values()


def _twin(figure: Attachment, figures: list[Attachment], saved: list[Attachment]) -> str:
    """For a chart or an SVG that was saved and also displayed, the display's path. Else its own."""
    if figure in saved and is_chart(figure.summary):
        displays = (other for other in figures if other not in saved)
        return next((one.path for one in displays if one.summary == figure.summary), figure.path)
    if figure.mime == "image/svg+xml":
        for other in figures:
            description = other.summary.partition("; ")[2]
            if other.mime in RASTER and description and figure.summary.endswith(description):
                return other.same_as or other.path
    return figure.path


def _is_saved_display(workspace: Folder, run: RunRecord, path: str) -> bool:
    """Whether the run saved a figure to this file in the workspace, and displayed it too.

    The two differ in their bytes. But a figure that is saved and not displayed is attached.
    """
    if run.started_at is None or run.finished_at is None:
        return False
    try:
        with workspace.open(path) as file:
            written_at = os.fstat(file.fileno()).st_mtime
            content = file.read(MAX_FILE_BYTES)
    except ExecAgentError:
        return False
    digest = hashlib.sha256(content).hexdigest()
    return (
        b"Matplotlib" in content[:_HEADER_BYTES]
        and run.started_at.timestamp() - _CLOCK_SLACK_SECS <= written_at
        and written_at <= run.finished_at.timestamp()
        and all(attachment.sha256 != digest for attachment in run.attachments)
    )
