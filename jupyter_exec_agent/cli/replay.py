"""Run a recorded notebook again, confined and in a scratch copy of its workspace, and compare."""

import argparse
import asyncio
import io
import os
import signal
import textwrap
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path
from rich.progress import MofNCompleteColumn, Progress
from traitlets.config import Application, Config

from ..audit.replay.original_paths import locate
from ..audit.replay.recorded import Recorded, read
from ..audit.replay.replayer import Plan, replay
from ..audit.verify.verifier import verify
from ..errors import InvalidArgument, IsolationUnavailable
from ..models import Replay
from ..record.signing import own_keys
from ..sandbox.backends import CONFINING_BACKENDS
from ..sandbox.confinement import Confinement
from ..settings import ExecAgentSettings, Paths
from ..toolbox.config import env_files
from . import display, options
from .display import printable

_COLOURS = {"same": "green", "differs": "yellow", "fails": "red", "skipped": "dim"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notebook", type=Path, help="the recorded notebook")
    parser.add_argument(
        "--workspace", type=options.existing_folder, help="the workspace to copy for the replay"
    )
    parser.add_argument(
        "--project", type=options.existing_folder, help="the project folder that the code may read"
    )
    parser.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="pass this environment variable to the code; may be repeated",
    )
    parser.add_argument(
        "--timeout-secs",
        type=_positive_seconds,
        metavar="SECS",
        help="timeout for each cell (default: ten times its recorded time, and at least 60)",
    )
    parser.add_argument("--allow-network", action="store_true", help="let the code use the network")
    parser.add_argument(
        "--unconfined",
        action="store_true",
        help="run the code without a sandbox, with all your permissions",
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    data = arguments.notebook.read_bytes()
    recorded = read(data)
    verification = verify(io.BytesIO(data), own_keys())
    # A gap was in the record when it was signed, so it is no sign of an edit.
    problems = [problem for problem in verification.problems if problem.kind != "incomplete"]
    plan = _make_plan(arguments, recorded, is_own=not problems)
    try:
        result = asyncio.run(_replay_with_progress(recorded, plan))
    except IsolationUnavailable as error:
        hint = f"{error.hint} If you trust this notebook's code, pass --unconfined."
        raise IsolationUnavailable(error.message, hint) from None
    except asyncio.CancelledError:
        return 128 + signal.SIGTERM
    edits = [problem for problem in problems if problem.kind != "untrusted_key"]
    result.edited = bool(edits)
    if edits:
        result.notes.insert(0, f"It does not verify. {edits[0].message}")
    elif problems:
        result.notes.append(
            "It is signed with a key that is not yours: check it with verify --key."
        )
    if arguments.json:
        print(result.model_dump_json())
    else:
        _show(result)
    return 0 if result.reproduced and not result.edited else 1


def _positive_seconds(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise argparse.ArgumentTypeError("it must be a positive number")
    return float(text)


def _make_plan(arguments: argparse.Namespace, recorded: Recorded, is_own: bool) -> Plan:
    if unset := [name for name in arguments.env if name not in os.environ]:
        name = unset[0].partition("=")[0]
        raise InvalidArgument(f"--env: {name} is not set.", f"Export it, and pass --env {name}.")
    project, workspace = locate(
        recorded.session.model_dump(), arguments.notebook, is_own, arguments.project
    )
    workspace = arguments.workspace or workspace
    configured, files = _load_settings()
    settings = ExecAgentSettings(**configured)
    paths = Paths.of(settings, project or workspace or "/")
    secrets = Confinement(settings, paths, [*files, *env_files(settings, paths)]).secrets
    if arguments.unconfined:
        configured["isolation"] = "none"
    elif configured.get("isolation") not in CONFINING_BACKENDS:
        configured["isolation"] = "required"
    # Access that the owner gave their agents does not extend to any notebook that they replay.
    configured["allow_network"] = arguments.allow_network
    configured["pass_env"] = []
    if not is_own:
        configured["read_paths"] = []
        configured["write_paths"] = []
    return Plan(
        project=project,
        workspace=workspace,
        settings=configured,
        secrets=secrets,
        notebook_dir=arguments.notebook.resolve().parent,
        env={name: os.environ[name] for name in arguments.env},
        timeout_secs=arguments.timeout_secs,
    )


def _load_settings() -> tuple[dict[str, Any], list[str]]:
    """This user's settings for `ExecAgentApp`, and the files that hold them."""
    reader = Application()
    for name in ("jupyter_config", "jupyter_server_config"):
        reader.load_config_file(name, jupyter_config_path())
    known = ExecAgentSettings.class_trait_names(config=True)
    given = reader.config.ExecAgentApp
    settings = ExecAgentSettings(config=Config(ExecAgentSettings=given))
    return {name: getattr(settings, name) for name in known}, reader.loaded_config_files


async def _replay_with_progress(recorded: Recorded, plan: Plan) -> Replay:
    out = display.console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task("Replaying", total=None)

        def show(result: Replay) -> None:
            bar.update(task, total=result.total, completed=result.done, refresh=True)

        replaying = asyncio.create_task(replay(recorded, plan, show))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, replaying.cancel)
        return await replaying


def _show(result: Replay) -> None:
    out = display.console()
    for cell in result.cells:
        out.print(f"{cell.outcome:8}", style=_COLOURS[cell.outcome], end="")
        out.print(printable(f"cell {cell.cell}: {cell.description}"))
        if cell.detail:
            out.print(textwrap.indent(printable(cell.detail), " " * 8), style="dim")
    for note in result.notes:
        out.print(printable(note))
    counts = f"{result.same} same, {result.differs} differ, "
    counts += f"{result.fails} fail, {result.skipped} skipped"
    where = f" ({result.isolation})" if result.isolation else ""
    headline = "Reproduced" if result.reproduced else "Not reproduced"
    if result.edited:
        headline += ", and edited since it was signed"
    out.print(
        f"{headline}: {counts}{where}",
        style="green" if result.reproduced and not result.edited else "red",
    )
