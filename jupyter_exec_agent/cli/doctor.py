"""Say what is installed, enabled and enforced here, and the remedy for each gap.

It reads your Jupyter configuration, tries each way to confine code, and needs no running server.
It exits with 1 if agents could not run code.
"""

import argparse
import difflib
import importlib.util
import json
import os
import platform
import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.paths import jupyter_config_path, jupyter_path
from jupyter_server.extension.config import ExtensionConfigManager
from jupyterlab_server.config import get_static_page_config
from traitlets.config import Application, Config

from .._version import __version__
from ..errors import InvalidArgument, IsolationUnavailable, StorageUnavailable
from ..models import Isolation
from ..record.location import find_places
from ..record.lock import check_locking
from ..sandbox import launcher
from ..sandbox.confinement import Confinement
from ..sandbox.policy import ignored_settings
from ..settings import ExecAgentSettings, MiB, Paths

_PLUGIN = "jupyter-exec-agent"
_REINSTALL = "pip install --force-reinstall --no-deps jupyter-exec-agent"


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "problem"]
    """With a problem, agents cannot run code."""
    detail: str
    remedy: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root-dir", help="the server's root_dir (default: the configured one, or this folder)"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    if arguments.root_dir and not os.path.isdir(arguments.root_dir):
        raise InvalidArgument(
            f"--root-dir: there is no folder {arguments.root_dir!r}.", "Name the project's folder."
        )
    checks, isolation = _examine(arguments.root_dir)
    ok = all(check.status != "problem" for check in checks)
    if arguments.json:
        report = {
            "ok": ok,
            "checks": [asdict(check) for check in checks],
            "isolation": isolation and isolation.model_dump(),
        }
        print(json.dumps(report, indent=2))
    else:
        _show(checks, isolation)
    return 0 if ok else 1


def _examine(root_dir: str | None) -> tuple[list[Check], Isolation | None]:
    checks = [Check("package", "ok", f"{__version__} on Python {platform.python_version()}")]
    try:
        app, files = _configured_app()
    except ImportError as error:
        remedy = "Run `pip install --upgrade jupyter-exec-agent`, or install what is missing."
        return [*checks, Check("imports", "problem", str(error), remedy)], None
    except Exception as error:  # a configuration file is a program, and can raise anything
        detail = f"{type(error).__name__}: {error}"
        return [*checks, Check("configuration", "problem", detail, "Correct the file.")], None
    # The most specific section of the configuration decides, as it does in the server.
    sections = ("AsyncLargeFileManager", "AsyncFileContentsManager", "FileContentsManager")
    roots = (
        app.config[name].get("root_dir") for name in (*sections, "ContentsManager", "ServerApp")
    )
    paths = find_places(app, root_dir or next(filter(None, roots), "."))
    confinement = Confinement(app, paths, files)
    checks += _configuration(app, files)
    checks += _installation(app.config)
    checks += _execution(app, paths)
    checks += _kernels(app.config)
    checks += _back_ends(confinement)
    checks += _enforcement(app, paths, confinement)
    return checks, confinement.isolation


def _configured_app() -> tuple[ExecAgentSettings, list[str]]:
    """The application as `jupyter lab` would configure it, and the files that it would read."""
    from ..app import ExecAgentApp  # late, so that a missing dependency is a finding

    loader = Application(raise_config_file_errors=True)
    for name in ("", "server_", "lab_", f"{ExecAgentApp.name}_"):
        loader.load_config_file(f"jupyter_{name}config", path=jupyter_config_path())
    return ExecAgentApp(config=loader.config), loader.loaded_config_files


def _configuration(app: ExecAgentSettings, files: list[str]) -> Iterator[Check]:
    yield Check("configuration", "ok", ", ".join(files) or "no files: defaults")
    known = app.trait_names(config=True)
    for name in sorted(set(app.config.ExecAgentApp) - set(known)):
        nearest = difflib.get_close_matches(name, known, 1)
        remedy = f"Did you mean {nearest[0]}?" if nearest else "Remove it."
        yield Check("configuration", "warning", f"ExecAgentApp.{name} is not a setting.", remedy)


def _installation(config: Config) -> Iterator[Check]:
    extensions = ExtensionConfigManager(
        read_config_path=jupyter_config_path()
    ).get_jpserver_extensions()
    chosen = config.ServerApp.get("jpserver_extensions")
    if {**extensions, **(chosen if isinstance(chosen, dict) else {})}.get("jupyter_exec_agent"):
        yield Check("server extension", "ok", "enabled")
    else:
        remedy = "Run `jupyter server extension enable jupyter_exec_agent`."
        yield Check("server extension", "problem", "not enabled", remedy)

    if not any(os.path.exists(path) for path in jupyter_path("labextensions", _PLUGIN)):
        yield Check("Lab plugin", "warning", "not installed", f"Run `{_REINSTALL}`.")
    elif get_static_page_config(level="all").get("disabledExtensions", {}).get(_PLUGIN):
        remedy = f"Run `jupyter labextension enable {_PLUGIN}`."
        yield Check("Lab plugin", "warning", "disabled", remedy)
    else:
        yield Check("Lab plugin", "ok", "installed")

    if importlib.util.find_spec("pip"):
        yield Check("pip", "ok", "%pip installs into the workspace")
    else:
        remedy = f"Run `{sys.executable} -m ensurepip`."
        yield Check("pip", "warning", "missing, so agents cannot use %pip", remedy)


def _execution(settings: ExecAgentSettings, paths: Paths) -> Iterator[Check]:
    if settings.enabled:
        yield Check("execution", "ok", "enabled")
    else:
        yield Check("execution", "problem", "disabled", "Set c.ExecAgentApp.enabled = True.")
    for name, setting, folder in (
        ("workspace", "sandbox_dir", paths.workspace),
        ("notebooks", "notebook_dir", paths.notebooks),
        ("record", "state_dir", paths.state),
    ):
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
            try:
                if name == "record":
                    check_locking(nearest)
                yield Check(name, "ok", str(folder))
            except StorageUnavailable as error:
                yield Check(name, "problem", error.message, error.hint)
        else:
            remedy = f"Set c.ExecAgentApp.{setting} to a folder that you can write."
            yield Check(name, "problem", f"{nearest} is not a writable folder", remedy)


def _kernels(config: Config) -> Iterator[Check]:
    specs = KernelSpecManager(config=config).get_all_specs()
    if not specs:
        yield Check("kernels", "problem", "none", "Run `python -m ipykernel install --sys-prefix`.")
        return
    yield Check("kernels", "ok", ", ".join(sorted(specs)))
    for provider, name in config.ExecAgentApp.get("providers", {}).items():
        if name not in specs and not config.GatewayClient.get("url"):
            detail = f"{provider} names the kernel {name}, which is not installed"
            yield Check("providers", "problem", detail, "Correct c.ExecAgentApp.providers.")
    for name, entry in sorted(specs.items()):
        own = entry["spec"]["metadata"].get("kernel_provisioner", {}).get("provisioner_name")
        if own not in (None, "local-provisioner"):
            detail = f"{name} has the provisioner {own}, so it is not confined"
            remedy = 'Confine it where it runs. isolation = "required" refuses such sessions.'
            yield Check("kernels", "warning", detail, remedy)


def _back_ends(confinement: Confinement) -> Iterator[Check]:
    elsewhere = "Run Jupyter on Linux: in a container, a virtual machine or WSL 2."
    if not (gap := confinement.probe("bubblewrap")):
        yield Check("bubblewrap", "ok", "works")
    elif sys.platform != "linux":
        yield Check("bubblewrap", "warning", gap, elsewhere)
    elif not shutil.which("bwrap"):
        remedy = "Install it, as with `sudo apt-get install bubblewrap`."
        yield Check("bubblewrap", "warning", gap, remedy)
    else:
        remedy = (
            "It needs unprivileged user namespaces. On Ubuntu 24.04, give bwrap an AppArmor "
            "profile that allows `userns`. In a container, rely on Landlock."
        )
        yield Check("bubblewrap", "warning", gap, remedy)

    if not (gap := confinement.probe("landlock")):
        yield Check("Landlock", "ok", f"works, at ABI {launcher.landlock_abi()}")
    else:
        remedy = "Use Linux 5.19 or later on x86-64 or ARM64, with landlock in its lsm= list."
        yield Check("Landlock", "warning", gap, remedy if sys.platform == "linux" else elsewhere)


def _enforcement(
    settings: ExecAgentSettings, paths: Paths, confinement: Confinement
) -> Iterator[Check]:
    isolation = confinement.isolation
    try:
        confinement.check()
    except IsolationUnavailable as error:
        remedy = error.hint
        if "doctor" in remedy:
            remedy = "Make a back end work as said above, or relax the setting."
        yield Check("isolation", "problem", error.message, remedy)
    else:
        if isolation.backend != "none":
            yield Check("isolation", "ok", isolation.description)
        elif settings.isolation == "none":
            remedy = 'Set c.ExecAgentApp.isolation = "auto".'
            yield Check("isolation", "warning", isolation.description, remedy)
        else:
            remedy = 'Make a back end work as said above. isolation = "required" refuses to run.'
            yield Check("isolation", "warning", isolation.description, remedy)

    config = settings.config
    tokens = (config[section].get("token") for section in ("IdentityProvider", "ServerApp"))
    if settings.allow_network and "" in tokens:
        detail = "The server has no token, so code can reach it and start an unconfined kernel."
        yield Check("network", "warning", detail, "Set a token, or turn allow_network off.")
    for sentence in ignored_settings(settings, paths, confinement.secrets):
        yield Check("settings", "warning", sentence, "It has no effect: correct or remove it.")
    limits = f"{settings.max_memory_bytes // MiB} MiB and {settings.max_processes} processes"
    yield Check("limits", "ok", f"{limits} for each session")


def _show(checks: list[Check], isolation: Isolation | None) -> None:
    width = max(shutil.get_terminal_size().columns, 60)

    def paragraph(label: str, text: str) -> None:
        lines = textwrap.wrap(
            text, width - len(label), break_long_words=False, break_on_hyphens=False
        )
        print(label + f"\n{' ' * len(label)}".join(lines))

    for check in checks:
        paragraph(f"{check.status:<9}{check.name:<18}", check.detail)
        if check.remedy:
            paragraph(f"{'':<9}{'  remedy':<18}", check.remedy)
    if isolation:
        print("\nNot stopped:")
        for gap in isolation.not_stopped:
            paragraph("  - ", gap)
