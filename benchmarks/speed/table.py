"""The results in Markdown."""

from collections.abc import Iterable, Sequence

from .results import Measure, Result, Target, quantity

_METHOD = (
    "Every contender runs on loopback, starts the same kernel, and is called by a plain, blocking "
    "client that keeps its connection. Every answer is checked. Ours has its defaults, so it "
    "records each run. Of the peers, only jupyter-mcp-server does. It runs as a server extension, "
    "which is its faster mode. The WebSocket API's rate limit, which drops output, is off, "
    "and its client acknowledges at once, which saves it 40 ms a run."
)


def document(results: list[Result], setting: dict[str, str], chart_name: str) -> str:
    parts = ["# Speed", _METHOD, targets(results), f"![A chart of the figures below]({chart_name})"]
    for result in results:
        parts += [f"## {result.title}", result.method, _measures(result.measures)]
    parts += ["## Hardware and versions", _table(["What", "Which"], setting.items())]
    return "\n\n".join(parts) + "\n"


def targets(results: list[Result]) -> str:
    rows = [_target(target) for result in results for target in result.targets]
    return _table(["Work", "Figures", "Result", "Target", "Verdict"], rows)


def _target(target: Target) -> list[str]:
    limit = f"{target.bound} {quantity(target.limit, target.unit)}"
    verdict = target.verdict if target.verdict == "met" else f"**{target.verdict}**"
    return [target.title, target.figures, quantity(target.value, target.unit), limit, verdict]


def _measures(measures: list[Measure]) -> str:
    names = dict.fromkeys(name for measure in measures for name in measure.names)
    rows = [[name, *(measure.described(name) for measure in measures)] for name in names]
    return _table(["", *(measure.title for measure in measures)], rows)


def _table(heads: list[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])
