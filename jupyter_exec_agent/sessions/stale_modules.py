"""A hook that tells an agent when the kernel still runs the old code of a module that changed."""

from collections.abc import Iterable, Iterator

from ..inkernel.protocol import RunReport
from ..models import Notice
from ..outputs.bounds import one_line
from ..runs.hooks import RunHook
from ..runs.live import LiveRun
from ..runs.outcome import RunOutcome

_MAX_MESSAGE_CHARS = 2000


class StaleModuleNotices(RunHook):
    """Adds `stale_module`. The kernel finds the changes, and reports each one once."""

    async def after_run(self, run: LiveRun, outcome: RunOutcome) -> list[Notice]:
        message = one_line(" ".join(_sentences(run.state.report)), _MAX_MESSAGE_CHARS)
        return [Notice(code="stale_module", message=message)] if message else []


def _sentences(report: RunReport) -> Iterator[str]:
    modules = report.get("stale_modules", [])
    own = [module for module in modules if not module["is_installed"]]
    if own:
        names = _listed(module["name"] for module in own)
        yield f"{names} changed on disk after the import, so this session still runs the old code."
        if any(module["is_test"] for module in own):
            yield (
                "pytest.main imports tests only once: run `python -m pytest` as shell code, or "
                "`!python -m pytest` in Python."
            )
        else:
            order = report.get("modules_to_reload", [])
            calls = "; ".join(f"importlib.reload(sys.modules[{name!r}])" for name in order)
            yield f"Run `import importlib, sys; {calls}`, then repeat any `from … import`."
    if installed := [module["name"] for module in modules if module["is_installed"]]:
        yield (
            f"{_listed(installed)} was installed again after the import, and this session has the "
            "old version. Use a new session."
        )
    if outdated := report.get("stale_names"):
        names = _listed(name for name, _ in outdated)
        yield (
            f"{_listed(module for _, module in outdated)} was reloaded, but these names still hold "
            f"the old code: {names}. Repeat the `from … import`, or reload the module that has it."
        )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
