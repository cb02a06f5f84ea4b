"""Whether a large record slows the start or the lists. No peer keeps such a record."""

import contextlib
import time
from pathlib import Path
from statistics import median

from ..connection import Connection, expect
from ..contenders import OursOverRest
from ..contenders.ours import API
from ..processes import settle
from ..results import Measure, Result, Target
from ..server import Server
from ..sizes import Sizes
from ..stage import Stage
from ..stock import Stock

_FEW = 10
_LISTS = {
    "sessions": "/sessions",
    "runs": "/sessions/{}/runs",
    "jobs": "/jobs",
    "artifacts": "/sessions/{}/artifacts",
}
_EMPTY, _SMALL, _LARGE = "empty record", "small record", "large record"


def measure(stage: Stage, sizes: Sizes) -> Result:
    stock, longest = Stock(*stage.start([OursOverRest])), sizes.stored_runs // 10
    small, large = stage.home(), stage.home()
    listed = {
        _SMALL: stock.fill(small, _FEW, _FEW, _FEW),
        _LARGE: stock.fill(large, sizes.stored_sessions, sizes.stored_runs, longest),
    }
    turns = [(_start_ms(stage.home()), _start_ms(large)) for _ in range(sizes.starts)]
    empty_ms, large_ms = map(median, zip(*turns, strict=True))
    start = Measure("Ours: start", "ms", {_EMPTY: empty_ms, _LARGE: large_ms})

    servers = {
        size: stage.enter_context(contextlib.closing(Server(home)))
        for size, home in ((_SMALL, small), (_LARGE, large))
    }
    connections = {size: server.connect() for size, server in servers.items()}
    settle()
    pages = Measure(f"Ours: a page of {_FEW}", "ms", {})
    title = "Start: a large record / an empty one"
    targets = [Target.of_ratio(title, start, (_LARGE, _EMPTY), "at most", 1.2)]
    for items in _LISTS:
        samples: dict[str, list[float]] = {size: [] for size in connections}
        for _ in range(sizes.pages):
            for size, http in connections.items():
                samples[size].append(_page_ms(http, items, listed[size]))
        pages.figures |= {f"{items}, {size}": median(ms) for size, ms in samples.items()}
        title = f"A page of {items}: a large record / a small one"
        names = (f"{items}, {_LARGE}", f"{items}, {_SMALL}")
        targets.append(Target.of_ratio(title, pages, names, "at most", 1.2))
    return Result(
        "A large record",
        f"The large record has {sizes.stored_sessions:,} sessions and {sizes.stored_runs:,} runs, "
        "which are copies of real ones, with their logs, attachments and notebooks. The session "
        f"that is listed has {longest:,} jobs, each with an attachment. The small record has "
        f"{_FEW} of everything. A start lasts from the launch to the first list of sessions. The "
        f"medians of {sizes.starts} starts and of {sizes.pages} pages, taken in turns.",
        [start, pages],
        targets,
    )


def _start_ms(home: Path) -> float:
    began = time.perf_counter()
    with contextlib.closing(Server(home)) as server:
        with contextlib.closing(server.connect()) as http:
            http.send("GET", f"{API}/sessions")
        secs = time.perf_counter() - began
        server.shut_down()
    return secs * 1000


def _page_ms(http: Connection, items: str, session_id: str) -> float:
    began = time.perf_counter()
    page = http.call("GET", f"{API}{_LISTS[items].format(session_id)}?limit={_FEW}")
    secs = time.perf_counter() - began
    expect(len(page[items]) == _FEW, page)
    return secs * 1000
