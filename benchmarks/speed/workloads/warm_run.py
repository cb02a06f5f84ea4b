"""The time of the smallest run, in a session that is ready."""

from statistics import median, quantiles

from ..processes import wait_until_idle
from ..results import Metric, Result, Target
from ..sizes import Sizes
from ..systems import BareKernel, JupyterMcpServer, OursOverMcp, OursOverRest
from ..systems.ours import McpSession
from ..testbed import Testbed

_STDIO = "Ours (MCP, stdio)"
_RUNS_PER_TURN = 10
_WARM_UP_RUNS = 5


def measure(testbed: Testbed, sizes: Sizes) -> Result:
    sessions = {system.name: system.open() for system in testbed.shared_systems}
    for system in testbed.shared_systems:
        if isinstance(system, OursOverMcp):
            sessions[_STDIO] = McpSession(system.start_bridge(), system.server)
    for session in sessions.values():
        for _ in range(_WARM_UP_RUNS):
            session.time_one_plus_one()
    wait_until_idle()
    samples: dict[str, list[float]] = {name: [] for name in sessions}
    for _ in range(sizes.warm_runs // _RUNS_PER_TURN):
        for name, session in sessions.items():
            samples[name] += [session.time_one_plus_one() * 1000 for _ in range(_RUNS_PER_TURN)]
    for session in sessions.values():
        session.close()

    medians = Metric("Warm 1+1", "ms", {name: median(ms) for name, ms in samples.items()})
    p95 = {name: quantiles(ms, n=20, method="inclusive")[-1] for name, ms in samples.items()}
    return Result(
        "A warm run",
        f"The median of {sizes.warm_runs} runs of `1+1`, in turns of {_RUNS_PER_TURN}. "
        "jupyter-mcp-server and jupyter-server-nbmodel poll for a result, which is much of their "
        "time.",
        [medians, Metric("95th percentile", "ms", p95, charted=False)],
        [
            Target.of_ratio(
                "Warm run: Ours (REST) / a bare kernel",
                medians,
                (OursOverRest.name, BareKernel.name),
                "at most",
                1.5,
            ),
            Target.of_ratio(
                "Warm run: through the stdio bridge / MCP over HTTP",
                medians,
                (_STDIO, OursOverMcp.name),
                "at most",
                1.4,
            ),
            Target.of_ratio(
                "Warm run: jupyter-mcp-server / Ours (MCP)",
                medians,
                (JupyterMcpServer.name, OursOverMcp.name),
                "at least",
                5,
            ),
        ],
    )
