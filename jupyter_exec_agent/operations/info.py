"""The operation that describes the server's limits and environment."""

import asyncio
import functools
import importlib.metadata
import os
import platform
from pathlib import Path

from .. import models
from .._version import __version__
from ..settings import machine_memory
from ..workspace.layout import ARTIFACTS
from .arguments import Arguments
from .table import Call, operation

_REPORTED_PACKAGES = {
    *("altair", "duckdb", "jax", "matplotlib", "numpy", "pandas", "pillow", "plotly", "polars"),
    *("pyarrow", "scikit-learn", "scipy", "seaborn", "statsmodels", "sympy", "tensorflow", "torch"),
}


@functools.cache
def _package_versions() -> dict[str, str]:
    versions = {}
    for name in sorted(_REPORTED_PACKAGES):
        for distribution in importlib.metadata.distributions(name=name):
            versions[name] = distribution.version
    return versions


def _cpu_count() -> int:
    """The CPUs that this process may use, which a scheduler or a container can restrict."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _gpu_names() -> list[str]:
    cards = Path("/proc/driver/nvidia/gpus").glob("*/information")
    return [card.read_text().partition("\n")[0].removeprefix("Model:").strip() for card in cards]


@operation("GET /info")
async def execution_env_info(call: Call, arguments: Arguments) -> models.Info:
    """Limits, languages, packages, hardware and isolation of this server."""
    settings = call.service.settings
    paths = call.service.paths
    capabilities, packages = await asyncio.gather(
        call.service.capabilities(), asyncio.to_thread(_package_versions)
    )
    workspace_path = None
    if paths.workspace.is_relative_to(paths.root):
        workspace_path = paths.workspace.relative_to(paths.root).as_posix()
    return models.Info(
        enabled=settings.enabled,
        default_provider=settings.default_provider,
        local_python_mode=settings.local_python_mode,
        max_output_bytes=settings.max_output_bytes,
        max_wall_secs=settings.max_wall_secs,
        default_run_timeout_secs=settings.default_run_timeout_secs,
        default_wait_secs=settings.default_wait_secs,
        max_sessions=settings.max_sessions,
        max_memory_bytes=settings.max_memory_bytes,
        max_processes=settings.max_processes,
        auto_checkpoint_max_bytes=settings.auto_checkpoint_max_bytes,
        history_max_bytes=call.service.history_max_bytes,
        allow_access_requests=settings.allow_access_requests,
        allowed_hosts=settings.allowed_hosts,
        allowed_packages=settings.allowed_packages,
        version=__version__,
        providers=capabilities.providers,
        languages=capabilities.languages,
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
        workspace_path=workspace_path,
        project_dir=str(paths.root),
        isolation=capabilities.isolation,
        agent_model=settings.agent_model or None,
        python_version=platform.python_version(),
        packages=packages,
        cpus=_cpu_count(),
        memory_bytes=machine_memory(),
        gpus=_gpu_names(),
    )
