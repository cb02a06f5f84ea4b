"""Start JupyterLab and play a scripted client against it over HTTP. It needs no key or model."""

import argparse
import contextlib
import importlib.util
import json
import secrets
import threading
import time
from importlib.resources import files
from pathlib import Path
from typing import Any

from rich.syntax import Syntax

from ..address import watch_url
from ..client import Client, Session
from ..errors import InvalidArgument, NameTaken
from . import demo_server, display, options

# So that a person can follow the steps.
_PAUSE_SECS = 1.5
_REVIEW_SECS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--headless", action="store_true", help="open no browser, and exit at the end"
    )
    parser.add_argument(
        "--root-dir",
        type=Path,
        default=Path(),
        help="where the workspace and the notebook go (default: the current folder)",
    )
    options.add_url(parser, default="start a new one")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    script = json.loads((files("jupyter_exec_agent") / "demo.json").read_bytes())
    missing = [name for name in script["requires"] if not importlib.util.find_spec(name)]
    if missing and not arguments.url:
        raise InvalidArgument(
            f"The demo needs {' and '.join(missing)}.",
            f"Install the `demo` extra, or: pip install {' '.join(missing)}",
        )
    progress = display.console(stderr=arguments.json)
    with contextlib.ExitStack() as stack:
        if arguments.url:
            client = stack.enter_context(Client(arguments.url))
        else:
            arguments.root_dir.mkdir(parents=True, exist_ok=True)
            client = stack.enter_context(demo_server.temporary_server(arguments.root_dir.resolve()))
        progress.print(
            f"{script['label']}: a fixed script, not a model, sends these runs to {client.url}",
            style="bold",
        )
        session = _create_session(client, script["session"])
        if not arguments.headless:
            address = f"{watch_url(client.url)}={session.id}&token={client.token}"
            progress.print(f"Watch at {address}")
            demo_server.open_browser(address, stack)
        as_scripted = all(
            _play_edit(client, session, step, arguments)
            if "edit" in step
            else _play_step(session, step, script["label"], arguments)
            for step in script["steps"]
        )
        info = client.info()
        paths = {"notebook": str(Path(info.project_dir, session.describe().notebook_path))}
        if as_scripted:
            paths["report"] = str(Path(info.sandbox_dir, session.report(**script["report"]).path))
        if arguments.headless:
            session.close()
        if arguments.json:
            print(json.dumps(paths), flush=True)
        else:
            lines = (f"{name.capitalize()}: {path}" for name, path in paths.items())
            print("", *lines, sep="\n", flush=True)
        if not arguments.headless and not arguments.url:
            progress.print("JupyterLab is still running. Press Ctrl-C to stop it.")
            with contextlib.suppress(KeyboardInterrupt):
                threading.Event().wait()
    return 0 if as_scripted else 1


def _create_session(client: Client, name: str) -> Session:
    try:
        return client.create_session(name)
    except NameTaken:
        return client.create_session(f"{name}-{secrets.token_hex(2)}")


def _play_edit(
    client: Client, session: Session, step: dict[str, Any], arguments: argparse.Namespace
) -> bool:
    """Make an edit, and show its diff. Returns whether it was recorded."""
    edited = session.edit_file(**step["edit"])
    assert edited.run_id is not None
    reply = client.result(edited.run_id)
    if arguments.json:
        print(reply.model_dump_json())
    else:
        out = display.console()
        out.print(f"\n{step['description']}", style="bold")
        out.print(
            Syntax(edited.diff.rstrip(), "diff", theme="ansi_dark", background_color="default")
        )
        display.show_outcome(out, reply)
    if not arguments.headless:
        time.sleep(_REVIEW_SECS)
    return reply.status == "completed"


def _play_step(
    session: Session, step: dict[str, Any], label: str, arguments: argparse.Namespace
) -> bool:
    """Run and show one step. Returns whether it ended as the script expects."""
    out = display.console()
    if not arguments.json:
        out.print(f"\n{step['description']}", style="bold")
        out.print(Syntax(step["code"], "python", theme="ansi_dark", background_color="default"))
    reply = session.run(step["code"], description=f"{label}: {step['description']}")
    if arguments.json:
        print(reply.model_dump_json())
    else:
        display.show_status(out, reply)
        out.print(reply.stdout + reply.stderr, end="")
        if reply.result is not None:
            out.print(display.result_text(reply))
        display.show_outcome(out, reply)
    if not arguments.headless:
        time.sleep(_PAUSE_SECS)
    return reply.status == ("failed" if step.get("fails") else "completed")
