"""Shell sessions, and shell runs in a Python session."""

import pytest

from ..support.replies import cell_of, notice, whole_log
from ..support.server import notices, wait_for


@pytest.fixture(scope="module")
def bash_session(server):
    opened = server.session(language="bash")
    yield opened
    opened.close()


@pytest.fixture
def shell(bash_session):
    """The shared session, which goes back to its workspace after each test."""
    yield bash_session
    bash_session.run(f"cd '{bash_session.server.workspace}'")


def test_the_streams_stay_apart_and_the_exit_code_is_the_shells(shell):
    code = "echo out\necho err >&2\nexit 42"
    run = shell.run(code)
    assert (run["stdout"], run["stderr"]) == ("out\n", "err\n")
    assert (run["status"], run["exit_code"], run["result"]) == ("failed", 42, None)
    assert cell_of(shell, run).source == f"%%bash\n{code}"


@pytest.mark.parametrize(
    "ending", ["", "exit 3", "set -euo pipefail; false", "trap 'echo bye' EXIT", "if then"]
)
def test_the_folder_exports_and_functions_carry_over(shell, ending):
    shell.run("unset WORD; unset -f greet")
    shell.run(
        "mkdir -p 'a é' && cd 'a é'\n"
        "export WORD=$'two\\n\"lines\" $x'; plain=lost\n"
        'greet() { echo "hi $1"; }\n' + ending
    )
    run = shell.run('basename "$PWD"; greet "$WORD"; echo "[$plain]"; false; echo on')
    assert run["stdout"] == 'a é\nhi two\n"lines" $x\n[]\non\n'


def test_what_was_unset_stays_unset(shell):
    shell.run("export GONE=1; gone() { :; }")
    shell.run("unset GONE PAGER; unset -f gone")
    assert shell.run('echo "${GONE-no} ${PAGER-no} $(type -t gone)"')["stdout"] == "no no \n"


def test_code_reaches_bash_exactly_as_it_was_sent(shell):
    run = shell.run("  cat <<'END'\n\t{braces} $HOME %magic !bang\n>>> prompt\nEND")
    assert run["stdout"] == "\t{braces} $HOME %magic !bang\n>>> prompt\n"


def test_an_error_names_the_submitted_line_and_reads_the_same_each_time(shell):
    runs = [shell.run("true\nno-such-program") for _ in range(3)]
    assert {run["stderr"] for run in runs} == {"bash: line 2: no-such-program: command not found\n"}
    assert (runs[2]["exit_code"], notices(runs[2])) == (127, ["doom_loop"])


@pytest.mark.parametrize(
    ("mistake", "repair"),
    [
        ("export SAVED=$PATH PATH=/nowhere", "export PATH=$SAVED"),
        ("export LARGE=$(seq 100000)", "unset LARGE"),
        ("mkdir removed; cd removed; rmdir ../removed", "true"),
        ("exit() { echo no; }; eval() { echo no; }", "unset -f exit eval"),
    ],
)
def test_the_shell_can_be_repaired_after_a_mistake(shell, mistake, repair):
    shell.run(mistake)
    assert shell.run(repair)["status"] == "completed"
    assert shell.run("env echo fine")["stdout"] == "fine\n"


def test_a_runs_cwd_is_for_that_run_alone(shell):
    shell.run("mkdir -p here there; cd here")
    assert shell.run('basename "$PWD"', cwd="there")["stdout"] == "there\n"
    assert shell.run('basename "$PWD"')["stdout"] == "here\n"


def test_much_output_is_whole_in_the_log(shell):
    run = shell.run("seq 50000")
    assert whole_log(shell, run).split() == [str(n) for n in range(1, 50_001)]


def test_a_background_process_prints_in_the_run_that_started_it(shell):
    first = shell.run("mkfifo gate; (cat gate; rm gate) &")
    second = shell.run("echo late > gate; while [ -e gate ]; do sleep 0.01; done; echo own")
    assert second["stdout"] == "own\n"
    assert first["run_id"] in notice(second, "late_output")
    wait_for(lambda: whole_log(shell, first) == "late\n")


def test_the_later_of_pythons_and_the_shells_changes_counts(session):
    session.run("mkdir -p by-shell by-python; cd by-shell; export WHO=shell", language="sh")
    assert session.run("%%bash\necho $WHO ${PWD##*/}")["stdout"] == "shell by-shell\n"
    session.run("import os; os.chdir('by-python'); os.environ['WHO'] = 'python'")
    assert session.run("echo $WHO ${PWD##*/}", language="sh")["stdout"] == "python by-python\n"


def test_a_timeout_shows_no_python_frames(shell):
    error = shell.run("sleep 600", timeout_secs=0.5)["error"]
    assert (error["type"], error["traceback"]) == ("Timeout", "KeyboardInterrupt: ")
