"""The set-up cell, which gives code in a stock kernel the folder and variables that it had."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...record.records import SessionRecord
from ...workspace.layout import artifact_dir
from .figure_setup import figure_setup_code

START_AFRESH = "%start_afresh"
IN_FOLDER = "%%in_folder"
UNTIL_EXIT = "%%until_exit"
OWN_LOOP = "%%own_loop"

_SETUP_FUNCTION = """\
# Set-up: the folder and the variables that the session gave its code.
def _set_up(workspace={workspace!r}):
    import os, sys, tempfile

    workspace = os.environ.get("EXEC_WORKSPACE", workspace)
    workspace = os.path.abspath(workspace if os.path.isdir(workspace) else ".")
    start, outputs = (os.path.join(workspace, path) for path in ({cwd!r}, {artifacts!r}))
    for folder in (start, outputs):
        os.makedirs(folder, exist_ok=True)
    os.chdir(start)
    outputs = tempfile.mkdtemp(prefix="rerun-", dir=outputs)
    task, section = (os.path.join(outputs, f"{{kind}}-summary.md") for kind in ("task", "session"))
    os.environ.update(
        EXEC_WORKSPACE=workspace, EXEC_RUN_ID=os.path.basename(outputs),
        EXEC_SESSION_ID={session_id!r}, AGENT_ID={session_id!r},
        EXEC_OUTPUT_DIR=outputs, SCRIPTHUT_OUTPUT_DIR=outputs,
        EXEC_TASK_SUMMARY=task, SCRIPTHUT_TASK_SUMMARY=task,
        EXEC_SESSION_SUMMARY=section, SCRIPTHUT_RUN_SUMMARY=section,
    )
    sys.argv = ["script.py"]
    if "" not in sys.path:  # a script looks beside itself, and a kernel in its working folder
        sys.path.append("")
    shell, carried = get_ipython(), {{}}
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)
"""
# Each continues the function above, and is included only if a later cell uses it.
_MAGIC_DEFINITIONS = {
    "%%bash": '''
    def bash(line, cell, stock=shell.find_cell_magic("bash")):
        """The folder, exported variables and functions carry over from cell to cell."""
        import pathlib, subprocess

        if line.strip():
            return stock(line, cell)
        env = {**os.environ, **carried.get("env", {})}
        env = {name: value for name, value in env.items() if value is not None}
        cwd = carried.get("cwd", "") if os.path.isdir(carried.get("cwd", "")) else os.getcwd()
        with tempfile.TemporaryDirectory() as folder:
            code, state, out, err = (pathlib.Path(folder, name) for name in "csoe")
            code.write_text(cell, "utf-8")
            save = f'{{ set +eux; pwd; declare -f; printf "\\\\0"; env -0; }} >|"{state}" 2>&-'
            main = f"{carried.get('functions', '')}\\ntrap '{save}' EXIT; source '{code}'"
            with out.open("wb") as stdout, err.open("wb") as stderr:
                status = subprocess.call(
                    ["bash", "-O", "extglob", "-c", main], env={**env, "PWD": cwd}, cwd=cwd,
                    stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                )
            sys.stdout.write(out.read_text("utf-8", "replace"))
            sys.stderr.write(err.read_text("utf-8", "replace"))
            if state.exists():
                first, *pairs = os.fsdecode(state.read_bytes()).split("\\0")
                ended_in, _, carried["functions"] = first.partition("\\n")
                carried.update({"cwd": ended_in} if ended_in != cwd else {})
                after = dict(pair.split("=", 1) for pair in pairs if "=" in pair)
                for name in {*env, *after} - {"_", "PWD", "SHLVL"}:
                    if env.get(name) != after.get(name):
                        carried.setdefault("env", {})[name] = after.get(name)
        if status:
            raise RuntimeError(f"The shell code exited with status {status}")

    shell.register_magic_function(bash, "cell")
''',
    IN_FOLDER: '''
    import json
    from IPython.core.magic import no_var_expand

    def in_folder(line, cell):
        """Run one cell in a folder of the workspace."""
        before, shell_was_in = os.getcwd(), carried.pop("cwd", "")
        os.chdir(os.path.join(workspace, json.loads(line)))
        try:
            shell.run_cell(cell).raise_error()
        finally:
            os.chdir(before)
            carried["cwd"] = shell_was_in

    shell.register_magic_function(no_var_expand(in_folder), "cell")
''',
    UNTIL_EXIT: '''
    def until_exit(line, cell):
        """In the session, exit() ended the run alone."""
        try:
            exec(shell.transform_cell(cell), shell.user_ns)
        except SystemExit as leaving:
            if leaving.code:
                raise

    shell.register_magic_function(until_exit, "cell")
''',
    OWN_LOOP: '''
    def own_loop(line, cell, loops=[]):
        """In the session, this cell could start an event loop while the kernel's was running."""
        import asyncio

        running = asyncio._get_running_loop()
        task = running and asyncio.current_task()
        if task:
            asyncio._leave_task(running, task)
        asyncio._set_running_loop(None)
        if not loops or loops[-1].is_closed():
            loops.append(asyncio.new_event_loop())
        asyncio.set_event_loop(loops[-1])
        try:
            shell.run_cell(cell).raise_error()
        finally:
            asyncio.set_event_loop(running)
            asyncio._set_running_loop(running)
            if task:
                asyncio._enter_task(running, task)

    shell.register_magic_function(own_loop, "cell")
''',
    START_AFRESH: '''
    def start_afresh(line, env=dict(os.environ), names=set(shell.user_ns)):
        """Where the session had a new interpreter: forget variables, and go back to the start."""
        for name in set(shell.user_ns) - names:
            del shell.user_ns[name]
        carried.clear()
        os.environ.clear()
        os.environ.update(env)
        os.chdir(start)

    shell.register_magic_function(start_afresh, "line")
''',
}
# The tools are the server's, and a stock kernel cannot reach them.
_TOOLS_STAND_IN = '''
    agent_tools = sys.modules["agent_tools"] = type(sys)("agent_tools")
    agent_tools.ToolError = type("ToolError", (Exception,), {})

    def refuse(*arguments, **keywords):
        raise agent_tools.ToolError("Tools can be called only in the agent's session.")

    def call(name, /, **arguments):
        """Later cells need nothing from the tools that only tell others."""
        if name not in ("send_message", "set_state"):
            refuse()
        print(f"{name} was skipped: it works only in the agent's session.", file=sys.stderr)
        return {}

    vars(agent_tools).update(call=call, ls=refuse, read=refuse, search=refuse)
    os.environ["BASH_FUNC_tools%%"] = """() {
        echo "tools $1 $2 was skipped: it works only in the agent's session." >&2
        [[ $1 = call && $2 =~ ^(send_message|set_state)$ ]]
    }"""
'''
_USES_TOOLS = re.compile(r"\bagent_tools\b|\btools (ls|search|read|call)\b")
_ALLOW_RECONFIGURE = """
    for stream in (sys.stdout, sys.stderr):  # a stock kernel's streams lack this method
        stream.reconfigure = getattr(stream, "reconfigure", lambda **options: None)
"""


def from_workspace(session: SessionRecord, cwd: str) -> str:
    """A session's or a run's folder, relative to the workspace even in a project session."""
    return from_project(session, cwd) if session.project else cwd


def from_project(session: SessionRecord, cwd: str) -> str:
    """A folder of the project, relative to the workspace."""
    project, workspace = (
        session.environment.get(name) for name in ("project_dir", "workspace_dir")
    )
    if project and workspace:
        return os.path.relpath(os.path.join(str(project), cwd), str(workspace))
    return cwd


def python_setup_code(session: SessionRecord, workspace_dir: Path, sources: Sequence[str]) -> str:
    """The set-up for an IPython kernel. `sources` has the code of the cells that follow it."""
    code = _SETUP_FUNCTION.format(
        workspace=str(workspace_dir),
        cwd=from_workspace(session, session.cwd),
        artifacts=artifact_dir(session.session_id),
        session_id=session.session_id,
    )
    if session.env_names:
        code += (
            f"    for name in {session.env_names!r}:  # their values were not recorded\n"
            "        if name not in os.environ:\n"
            '            print(f"The session had the variable {name}. Set it.", file=sys.stderr)\n'
        )
    if any(map(_USES_TOOLS.search, sources)):  # before START_AFRESH notes the environment
        code += _TOOLS_STAND_IN
    for magic, definition in _MAGIC_DEFINITIONS.items():
        if any(magic in source for source in sources):
            code += definition
    if any(".reconfigure(" in source for source in sources):
        code += _ALLOW_RECONFIGURE
    code += figure_setup_code(sources)
    return f"{code}\n\n_set_up()"


def change_folder_code(session: SessionRecord, workspace_dir: Path) -> str:
    """The set-up for any other kernel. It is empty for a language that we do not know."""
    folder = json.dumps(
        str(workspace_dir / from_workspace(session, session.cwd)), ensure_ascii=False
    )
    if session.language == "r":
        return f"if (dir.exists({folder})) setwd({folder})"
    if session.language == "julia":
        return f"isdir(raw{folder}) && cd(raw{folder});"
    return ""
