"""Whether exporting and verifying take linear time, and leave other sessions responsive."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from ..connection import Connection, expect
from ..processes import wait_until_idle
from ..record_generator import RecordGenerator
from ..results import Metric, Result, Target
from ..server import Server
from ..sizes import Sizes
from ..systems import OursOverRest, Session
from ..systems.ours import API, RestSession
from ..testbed import Testbed

_ROUTES = {
    "notebook": "notebook",
    "HTML": "notebook?format=html",
    "zip": "notebook?format=zip",
    "verify": "verification",
}
_SIZE_RATIO = 10
_LINEAR_LIMIT = 1.2 * _SIZE_RATIO
_RESPONSIVE_MS = 250
_PAUSE_SECS = 0.05
_ENOUGH_MS = 6000


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    counts = [sizes.exported_runs // _SIZE_RATIO, sizes.exported_runs]
    times = Metric("Ours: export and verify", "ms", {})
    others = Metric("Ours: another session's slowest run meanwhile", "ms", {})
    targets = []
    with Testbed() as own:
        home = own.new_folder()
        session_ids = RecordGenerator(*own.start([OursOverRest])).add_sessions(home, counts)
        server = own.enter_context(contextlib.closing(Server(home)))
        http = own.enter_context(contextlib.closing(server.connect()))
        other = RestSession(server)
        for name, route in _ROUTES.items():
            small, large = (f"{API}/sessions/{each}/{route}" for each in session_ids)
            wait_until_idle()
            _fetch_ms(http, small)  # its libraries are imported now
            smalls, larges = [_fetch_ms(http, small)], list[float]()
            while len(larges) < sizes.starts and sum(larges) < _ENOUGH_MS:
                larges.append(_fetch_ms(http, large))
                smalls += [_fetch_ms(http, small) for _ in range(2)]
            small_ms, large_ms = mean(smalls), mean(larges)
            for count, ms in zip(counts, (small_ms, large_ms), strict=True):
                times.values[f"{name}, {count:,} runs"] = ms
            title = f"Export and verify: {name}, {counts[1]:,} runs / {counts[0]:,}"
            targets.append(Target.of_times(title, large_ms, small_ms, _LINEAR_LIMIT))
            others.values[name] = _slowest_run_ms(other, http, large)
    slowest = max(others.values, key=others.values.__getitem__)
    title = "Export and verify: another session's slowest run meanwhile"
    targets.append(
        Target(title, f"during {slowest}", others.values[slowest], "at most", _RESPONSIVE_MS, "ms")
    )
    return Result(
        "Export and verify",
        "Two sessions hold copies of real runs, a ninth of them with an attachment. They take "
        f"turns up to {sizes.starts} times, and the figures are means, which include Python's "
        "garbage collections. The larger is then fetched again, while "
        f"another session runs `1+1` every {_PAUSE_SECS * 1000:g} ms.",
        [times, others],
        targets,
    )


def _fetch_ms(http: Connection, path: str) -> float:
    began = time.perf_counter()
    content = http.send("GET", path)
    ms = (time.perf_counter() - began) * 1000
    expect(json.loads(content)["verified"] if path.endswith("verification") else content, content)
    return ms


def _slowest_run_ms(other: Session, http: Connection, path: str) -> float:
    with ThreadPoolExecutor(1) as thread:
        fetch = thread.submit(_fetch_ms, http, path)
        secs = [other.time_one_plus_one()]
        while not fetch.done():
            time.sleep(_PAUSE_SECS)
            secs.append(other.time_one_plus_one())
        fetch.result()
    return max(secs) * 1000
