"""Leaves out of a comparison what the server adds to outputs, and 0.1.0 did not."""

import re

from ...inkernel.formats import BOKEH_DOCUMENT, RESULT_VARIABLE
from ...outputs.bundles import ONLY_IN_FILE
from ...record.cells import Node
from ...runs.output.summaries import earlier_files_of

# 0.1.0 ended the text of every large display with this.
_IN_FULL = "[in full: "
_IMAGE = re.compile("<img [^<>]*>")


def comparable(recorded: list[Node], replayed: list[Node]) -> tuple[list[Node], list[Node]]:
    """A cell's recorded and replayed outputs, with only what both can be expected to have."""
    # The notebook does not say which variable was a run's result, so a replay cannot show it.
    recorded = [output for output in recorded if RESULT_VARIABLE not in _metadata(output)]
    if not any(BOKEH_DOCUMENT in output.get("data", {}) for output in recorded):
        replayed = [_without(BOKEH_DOCUMENT, output) for output in replayed]
    lacks_image = any(map(earlier_files_of, replayed)) and not any(map(earlier_files_of, recorded))
    if lacks_image or _summary_words(recorded) != _summary_words(replayed):
        # The recorded HTML lacks an earlier run's image, or has emphasis inside a formula. So only
        # the Markdown can be the same.
        return _summaries_as_markdown(recorded), _summaries_as_markdown(replayed)
    return recorded, replayed


def has_changed_form(recorded: list[Node], replayed: list[Node]) -> bool:
    """Whether a display that must be compared by its file was recorded as another kind of file."""

    def has_mark(outputs: list[Node]) -> bool:
        return any(ONLY_IN_FILE in _metadata(output) for output in outputs)

    was_large = any(_IN_FULL in str(node.get("data", {}).get("text/plain")) for node in recorded)
    return was_large and has_mark(replayed) and not has_mark(recorded)


def _summary_words(outputs: list[Node]) -> list[str]:
    """The HTML of each summary, without its images."""
    summaries = (output for output in outputs if "exec_agent" in _metadata(output))
    return [_IMAGE.sub("", str(node.get("data", {}).get("text/html"))) for node in summaries]


def _summaries_as_markdown(outputs: list[Node]) -> list[Node]:
    return [
        _without("text/html", output) if "exec_agent" in _metadata(output) else output
        for output in outputs
    ]


def _without(mime: str, output: Node) -> Node:
    data = output.get("data", {})
    if mime not in data:
        return output
    if data.keys() == {mime, "text/plain"} and mime == BOKEH_DOCUMENT:
        return {**output, "data": {}}  # the text is our line on that plot
    return {**output, "data": {other: data[other] for other in data if other != mime}}


def _metadata(output: Node) -> Node:
    metadata = output.get("metadata")
    return metadata if isinstance(metadata, dict) else {}
