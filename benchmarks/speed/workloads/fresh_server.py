"""What an agent waits for on a server that no agent has used yet."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median

from ..processes import wait_until_idle
from ..results import Metric, Result, Target, medians
from ..sizes import Sizes
from ..systems import BareKernel, JupyterMcpServer, OursOverMcp, Session
from ..systems.ours import BRIDGE, McpSession
from ..testbed import Testbed

_THROUGH_JUPYTER = ("jupyter", "exec-agent", "mcp")
_FIRST, _LATER = "Ours, the server's first", "Ours, a later one"
_LATER_THROUGH_JUPYTER = "Ours, a later one, as `jupyter exec-agent mcp`"
_COLD = "A bare kernel's cold start"


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    at_once: dict[str, list[float]] = defaultdict(list)
    after_thinking = []
    bridge_starts: dict[str, list[float]] = defaultdict(list)
    cold = []
    for _ in range(sizes.rounds):
        with Testbed() as own:
            for system in own.start(testbed.kinds):
                at_once[system.name].append(_first_result_ms(system.open))
                if isinstance(system, BareKernel):
                    cold += [_first_result_ms(system.open) for _ in range(sizes.starts)]
                system.close()
            (ours,) = own.start([OursOverMcp])
            start_ms, result_ms = _connect_and_think(ours, sizes.thinking_secs)
            bridge_starts[_FIRST].append(start_ms)
            after_thinking.append(result_ms)
            for name, command in ((_LATER, BRIDGE), (_LATER_THROUGH_JUPYTER, _THROUGH_JUPYTER)):
                bridge_starts[name] += [_bridge_ms(ours, command) for _ in range(sizes.starts)]

    cold_ms = median(cold)
    first = Metric("A fresh server's first result, asked at once", "ms", medians(at_once))
    thought = Metric(
        f"First result, {sizes.thinking_secs:g} s after the list of tools",
        "ms",
        {"Ours (MCP, stdio)": median(after_thinking), _COLD: cold_ms},
    )
    bridge = Metric(
        "From a bridge's start to the list of tools",
        "ms",
        medians(bridge_starts) | {_COLD: cold_ms},
    )
    return Result(
        "A fresh server",
        "The server has started and is idle. A client connects, creates a session and runs `1+1`: "
        "at once over HTTP, or through the stdio bridge after it has listed the tools and waited. "
        f"The bridge is `{' '.join(BRIDGE)}`, and finds the server by itself. The medians of "
        f"{sizes.rounds} fresh servers, with {sizes.starts} later bridges and cold starts each.",
        [first, thought, bridge],
        [
            Target.of_ratio(
                f"{first.title}: {OursOverMcp.name} / jupyter-mcp-server",
                first,
                (OursOverMcp.name, JupyterMcpServer.name),
                "at most",
                1,
            ),
            Target.of_times(
                f"{thought.title} / a cold start", median(after_thinking), cold_ms, 0.15
            ),
            *(
                Target.of_ratio(
                    f"{bridge.title}: {name} / a cold start", bridge, (name, _COLD), "at most", 0.5
                )
                for name in (_FIRST, _LATER)
            ),
        ],
    )


def _first_result_ms(open_session: Callable[[], Session]) -> float:
    wait_until_idle()
    began = time.perf_counter()
    open_session().time_one_plus_one()
    return (time.perf_counter() - began) * 1000


def _connect_and_think(ours: OursOverMcp, thinking_secs: float) -> tuple[float, float]:
    """The times to the list of tools, and from the end of the thinking to the first result."""
    began = time.perf_counter()
    bridge = ours.start_bridge()
    bridge.list_tools()
    start_ms = (time.perf_counter() - began) * 1000
    time.sleep(thinking_secs)
    began = time.perf_counter()
    with contextlib.closing(McpSession(bridge, ours.server)) as session:
        session.time_one_plus_one()
        return start_ms, (time.perf_counter() - began) * 1000


def _bridge_ms(ours: OursOverMcp, command: Sequence[str]) -> float:
    wait_until_idle()
    began = time.perf_counter()
    with contextlib.closing(ours.start_bridge(command)) as bridge:
        bridge.list_tools()
        return (time.perf_counter() - began) * 1000
