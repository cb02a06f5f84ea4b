"""The smallest run, in a session that is ready."""

from statistics import median, quantiles

from ..contenders import BareKernel, JupyterMcpServer, OursOverMcp, OursOverRest
from ..processes import settle
from ..results import Measure, Result, Target
from ..sizes import Sizes
from ..stage import Stage

_TURN = 10
_WARM_UP = 5


def measure(stage: Stage, sizes: Sizes) -> Result:
    sessions = {contender.name: contender.open() for contender in stage.everyone}
    for session in sessions.values():
        for _ in range(_WARM_UP):
            session.time_sum()
    settle()
    samples: dict[str, list[float]] = {name: [] for name in sessions}
    for _ in range(sizes.warm_runs // _TURN):
        for name, session in sessions.items():
            samples[name] += [session.time_sum() * 1000 for _ in range(_TURN)]
    for session in sessions.values():
        session.close()

    usual = Measure("Warm 1+1", "ms", {name: median(ms) for name, ms in samples.items()})
    slow = {name: quantiles(ms, n=20, method="inclusive")[-1] for name, ms in samples.items()}
    return Result(
        "A warm run",
        f"The median of {sizes.warm_runs} runs of `1+1`, in turns of {_TURN}. jupyter-mcp-server "
        "and jupyter-server-nbmodel look for a result at intervals, which is much of their time.",
        [usual, Measure("95th percentile", "ms", slow, charted=False)],
        [
            Target.of_ratio(
                "Warm run: Ours (REST) / a bare kernel",
                usual,
                (OursOverRest.name, BareKernel.name),
                "at most",
                1.6,
            ),
            Target.of_ratio(
                "Warm run: jupyter-mcp-server / Ours (MCP)",
                usual,
                (JupyterMcpServer.name, OursOverMcp.name),
                "at least",
                5,
            ),
        ],
    )
