"""Formats the results as Markdown."""

from collections.abc import Iterable, Sequence

from .results import Metric, Result, Target, format_quantity

_METHOD = (
    "Every system runs on loopback, starts the same kernel, and is called by a plain, blocking "
    "client that keeps its connection. Every answer is checked. Ours has its defaults, so it "
    "records each run. Of the peers, only jupyter-mcp-server does. It runs as a server extension, "
    "which is its faster mode. The WebSocket API's rate limit, which drops output, is off, "
    "and its client acknowledges at once, which saves it 40 ms a run."
)


def document(results: list[Result], facts: dict[str, str], chart_name: str) -> str:
    parts = ["# Speed", _METHOD, targets(results), f"![A chart of the figures below]({chart_name})"]
    for result in results:
        parts += [f"## {result.title}", result.method, _metrics_table(result.metrics)]
    parts += ["## Hardware and versions", _table(["What", "Which"], facts.items())]
    return "\n\n".join(parts) + "\n"


def targets(results: list[Result]) -> str:
    rows = [_target_row(target) for result in results for target in result.targets]
    return _table(["Workload", "Figures", "Result", "Target", "Status"], rows)


def _target_row(target: Target) -> list[str]:
    limit = f"{target.bound} {format_quantity(target.limit, target.unit)}"
    status = target.status if target.status == "met" else f"**{target.status}**"
    return [target.title, target.basis, format_quantity(target.value, target.unit), limit, status]


def _metrics_table(metrics: list[Metric]) -> str:
    names = dict.fromkeys(name for metric in metrics for name in metric.names)
    rows = [[name, *(metric.format_with_note(name) for metric in metrics)] for name in names]
    return _table(["", *(metric.title for metric in metrics)], rows)


def _table(headers: list[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headers, ["---"] * len(headers), *rows])
