"""What this server offers."""

import asyncio
import functools
import importlib.metadata
import os
import platform
from pathlib import Path

from .. import models
from .._version import __version__
from ..settings import machine_memory
from ..workspace.workspace import ARTIFACTS
from .arguments import Arguments
from .table import Call, operation

_MAIN_PACKAGES = {
    *("altair", "duckdb", "jax", "matplotlib", "numpy", "pandas", "pillow", "plotly", "polars"),
    *("pyarrow", "scikit-learn", "scipy", "seaborn", "statsmodels", "sympy", "tensorflow", "torch"),
}


@functools.cache
def _packages() -> dict[str, str]:
    found = {}
    for name in sorted(_MAIN_PACKAGES):
        for distribution in importlib.metadata.distributions(name=name):
            found[name] = distribution.version
    return found


def _gpus() -> list[str]:
    cards = Path("/proc/driver/nvidia/gpus").glob("*/information")
    return [card.read_text().partition("\n")[0].removeprefix("Model:").strip() for card in cards]


@operation("GET /info")
async def execution_env_info(call: Call, arguments: Arguments) -> models.Info:
    """Limits, languages, packages, hardware and isolation of this server."""
    service, settings, paths = call.service, call.service.settings, call.service.paths
    offer = await service.capabilities()
    return models.Info(
        **{
            name: getattr(settings, name)
            for name in (
                "enabled",
                "default_provider",
                "local_python_mode",
                "max_output_bytes",
                "max_wall_secs",
                "default_run_timeout_secs",
                "default_wait_secs",
                "max_sessions",
                "max_memory_bytes",
                "max_processes",
            )
        },
        version=__version__,
        providers=offer.providers,
        languages=offer.languages,
        timeout_policy=(
            "A timeout or cancel interrupts the code, which keeps the variables. Code that has not "
            f"stopped after {settings.interrupt_grace_secs:g} s is killed, which loses them. "
            "Output is kept."
        ),
        profiles=settings.named_profiles(),
        artifact_limits=models.ArtifactLimits(
            max_file_bytes=settings.artifact_max_file_bytes,
            max_total_bytes_per_run=settings.artifact_max_total_bytes_per_run,
            max_files_per_run=settings.artifact_max_files_per_run,
        ),
        artifact_root_relative=ARTIFACTS,
        sandbox_dir=str(paths.workspace),
        workspace_path=paths.workspace.relative_to(paths.root).as_posix()
        if paths.workspace.is_relative_to(paths.root)
        else None,
        project_dir=str(paths.root),
        isolation=offer.isolation,
        agent_model=settings.agent_model or None,
        python_version=platform.python_version(),
        packages=await asyncio.to_thread(_packages),
        cpus=len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1,
        memory_bytes=machine_memory(),
        gpus=_gpus(),
    )
