"""Whether a large record slows the start or the lists. No peer keeps such a record."""

import contextlib
import time
from pathlib import Path
from statistics import median

from ..connection import Connection, expect
from ..processes import wait_until_idle
from ..record_generator import RecordGenerator
from ..results import Metric, Result, Target
from ..server import Server
from ..sizes import Sizes
from ..systems import OursOverRest
from ..systems.ours import API
from ..testbed import Testbed

_PAGE_SIZE = 10
_LISTS = {
    "sessions": "/sessions",
    "runs": "/sessions/{}/runs",
    "jobs": "/jobs",
    "artifacts": "/sessions/{}/artifacts",
}
_EMPTY, _SMALL, _LARGE = "empty record", "small record", "large record"


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    (ours,) = testbed.start([OursOverRest])
    generator = RecordGenerator(ours)
    listed_jobs = sizes.stored_runs // 10
    small, large = testbed.new_folder(), testbed.new_folder()
    listed_session = {
        _SMALL: generator.fill(small, _PAGE_SIZE, _PAGE_SIZE, _PAGE_SIZE),
        _LARGE: generator.fill(large, sizes.stored_sessions, sizes.stored_runs, listed_jobs),
    }
    turns = [(_start_ms(testbed.new_folder()), _start_ms(large)) for _ in range(sizes.starts)]
    empty_ms, large_ms = map(median, zip(*turns, strict=True))
    start = Metric("Ours: start", "ms", {_EMPTY: empty_ms, _LARGE: large_ms})

    servers = {
        size: testbed.enter_context(contextlib.closing(Server(home)))
        for size, home in ((_SMALL, small), (_LARGE, large))
    }
    connections = {size: server.connect() for size, server in servers.items()}
    wait_until_idle()
    pages = Metric(f"Ours: a page of {_PAGE_SIZE}", "ms", {})
    title = "Start: a large record / an empty one"
    targets = [Target.of_ratio(title, start, (_LARGE, _EMPTY), "at most", 1.2)]
    for items in _LISTS:
        samples: dict[str, list[float]] = {size: [] for size in connections}
        for _ in range(sizes.pages):
            for size, http in connections.items():
                samples[size].append(_page_ms(http, items, listed_session[size]))
        pages.values |= {f"{items}, {size}": median(ms) for size, ms in samples.items()}
        title = f"A page of {items}: a large record / a small one"
        names = (f"{items}, {_LARGE}", f"{items}, {_SMALL}")
        targets.append(Target.of_ratio(title, pages, names, "at most", 1.2))
    return Result(
        "A large record",
        f"The large record has {sizes.stored_sessions:,} sessions and {sizes.stored_runs:,} runs, "
        "which are copies of real ones, with their logs, attachments and notebooks. The session "
        f"that is listed has {listed_jobs:,} jobs, each with an attachment. The small record has "
        f"{_PAGE_SIZE} of everything. A start lasts from the launch to the first list of sessions. "
        f"The medians of {sizes.starts} starts and of {sizes.pages} pages, taken in turns.",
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
    page = http.call("GET", f"{API}{_LISTS[items].format(session_id)}?limit={_PAGE_SIZE}")
    secs = time.perf_counter() - began
    expect(len(page[items]) == _PAGE_SIZE, page)
    return secs * 1000
