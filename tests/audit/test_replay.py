"""Does it run again?"""

import contextlib
import json
import os
import pty
import shutil
import subprocess
from importlib.resources import files

import psutil
import pytest

from ..support.commands import COMMAND, command, environment, report, saved
from ..support.server import wait_for

WAITS_IN_A_REPLAY = "import os, time\ntime.sleep(999 * ('replay-' in os.getcwd()))"


def outcomes(found):
    return [cell["outcome"] for cell in found["cells"]]


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file() and ".exec_agent" not in path.parts and path.suffix != ".draft"
    }


def replaying(server):
    """The processes of the server's replays."""
    for process in server.descendants():
        with contextlib.suppress(psutil.Error):
            if "jupyter_exec_agent.audit.replay.worker" in process.cmdline():
                return [process, *process.children(recursive=True)]
    return []


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_restarts_are_honoured_errors_recur_and_runs_cut_short_are_skipped(server, story):
    found = report(server.home, "replay", server.root / story.created["notebook_path"])
    assert outcomes(found) == ["same"] * 7 + ["skipped"] * 2 + ["same"], found["cells"]
    assert found["reproduced"]
    assert found["cells"][3]["detail"] == "The recorded error recurs."
    assert found["isolation"].startswith("confined by")
    assert found["notes"] == ["The session's variables are not set: API_TOKEN"]


def test_the_demo_verifies_and_replays_on_an_install_that_never_saw_it(start_server, tmp_path):
    author = start_server()
    demo = json.loads(files("jupyter_exec_agent").joinpath("demo.json").read_text())
    session = author.session(name=demo["session"])
    for step in demo["steps"]:
        session.run(step["code"], description=step["description"])
    path = saved(session, tmp_path)
    key = author.get(f"{session.path}/verification")["key"]
    author.stop()
    shutil.rmtree(author.home)

    assert report(tmp_path, "verify", path, "--key", key)["verified"]
    assert outcomes(report(tmp_path, "replay", path)) == ["same"] * len(demo["steps"])


def test_what_differs_has_a_short_diff_and_what_fails_has_its_error(server, session, tmp_path):
    data = server.workspace / "numbers.txt"
    server.http.put("/files/numbers.txt", content="1\n2\n3\n")
    read = "numbers = open('numbers.txt').read()\n"
    for code in (
        f"{read}print(numbers)",
        "assert '2' in numbers, 'no two'",
        "assert '5' in numbers",
        "{}[numbers]",
        "import os\nopen(os.environ['EXEC_OUTPUT_DIR'] + '/copy.txt', 'w').write(numbers);",
        "from PIL import Image\nImage.new('L', (2, 2), int(numbers[2]))",
        "for n in range(5000): print(n, numbers[2])",
        "print(f'2020-01-0{numbers[2]} 10:00:00', hex(int(numbers[2])))",
        "import time\ntime.sleep(999 * ('5' in numbers))",
        "if '5' in numbers: os._exit(9)",
        "print('it goes on')",
    ):
        session.run(code)
    data.write_text("1\n5\n3\n")
    found = report(server.home, "replay", saved(session, tmp_path), "--timeout-secs", 10)
    details = [cell["detail"] for cell in found["cells"]]
    expected = "differs fails differs fails differs differs differs differs fails fails same"
    assert " ".join(outcomes(found)) == expected, details
    assert details[0] == "--- recorded\n+++ replayed\n 1\n-2\n+5\n 3"
    assert details[1] == "AssertionError: no two"
    assert "-copy.txt: 2\n+copy.txt: 5" in details[4]
    assert "-[an image of 2x2" in details[5]
    assert len(details[6]) < 1500
    assert details[8].startswith("Timeout")
    assert details[9].startswith("KernelDied")


def test_addresses_and_timings_are_no_difference(server, session, tmp_path):
    for code in (
        "object()",
        "%time sum(range(10**5))",
        "%timeit -n 10 -r 2 sum(range(100))",
        "import os, time\npauses = [0, 0 if 'replay-' in os.getcwd() else 0.2]\n"
        "%timeit -n 1 -r 2 time.sleep(pauses.pop())",
        "%%bash\ntime true",
        "import time\nat = time.time()\nprint(f'took {time.time() - at:.9f} s, at {at}')",
        "from datetime import datetime\nprint(datetime.now())",
        "from tqdm import tqdm\nfor _ in tqdm(range(3)): time.sleep(0.01)",
        "import os\nprint(os.getcwd(), os.environ['EXEC_OUTPUT_DIR'])",
        "import warnings\nwarnings.warn('careful')",
        "raise ValueError(object())",
        "len?",
        "",
    ):
        session.run(code)
    found = report(server.home, "replay", saved(session, tmp_path))
    assert outcomes(found) == ["same"] * 13, [c for c in found["cells"] if c["outcome"] != "same"]


def test_a_drawing_in_a_summary_is_compared_by_what_it_shows(server, session, tmp_path):
    draw = (
        "import os, pathlib, matplotlib.figure\n"
        "figure = matplotlib.figure.Figure()\nfigure.subplots().plot({})\n"
        "figure.savefig(os.environ['EXEC_OUTPUT_DIR'] + '/line.svg')\n"
        "pathlib.Path(os.environ['EXEC_TASK_SUMMARY']).write_text('![line](line.svg)')"
    )
    session.run(draw.format("[1, 2]"))
    session.run(draw.format("list(os.urandom(9))"))
    assert outcomes(report(server.home, "replay", saved(session, tmp_path))) == ["same", "differs"]


def test_the_original_is_never_changed_even_by_its_absolute_path(server, session, tmp_path):
    server.http.put("/files/folder/diary.txt", content="")
    diary = server.workspace / "folder/diary.txt"
    session.run(f"open({str(diary)!r}, 'a').write('a');")
    session.run("open('diary.txt', 'a').write('b');", cwd="folder")
    session.run(
        f"import os\nprint(open('../data.csv').read(), os.path.isfile('{server.root}/data.csv'))"
    )
    session.run(f"open(bytes({list(bytes(diary))}), 'a').write('c');")
    session.close()
    before = contents(server.root)
    (tmp_path / "scratch").mkdir()
    path = server.root / session.created["notebook_path"]
    found = report(server.home, "replay", path, TMPDIR=str(tmp_path / "scratch"))
    assert outcomes(found) == ["same", "same", "same", "fails"], found["cells"]
    assert contents(server.root) == before
    assert diary.read_text() == "abc"
    assert not [*(tmp_path / "scratch").iterdir()]


def test_a_strangers_notebook_gets_only_what_it_is_given(server, tmp_path):
    session = server.session(env={"COLOUR": "blue"})
    server.http.put("/files/given.txt", content="given")
    session.run("open('given.txt').read()")
    session.run("import os\nos.environ['COLOUR']")
    session.run(f"open({str(server.root / 'data.csv')!r}).read()")
    session.close()
    path = saved(session, tmp_path)
    assert outcomes(report(tmp_path, "replay", path, COLOUR="blue")) == ["fails"] * 3

    (tmp_path / "theirs/work").mkdir(parents=True)
    shutil.copy(server.root / "data.csv", tmp_path / "theirs")
    shutil.copy(server.workspace / "given.txt", tmp_path / "theirs/work")
    given = ["--project", "theirs", "--workspace", "theirs/work", "--env", "COLOUR"]
    assert outcomes(report(tmp_path, "replay", path, *given, COLOUR="blue")) == ["same"] * 3


def test_an_edited_notebook_replays_confined_and_says_that_it_was_edited(server, session, tmp_path):
    (key,) = (server.home / "data").rglob("signing-key.pem")
    session.run("1"), session.run("2")
    notebook = json.loads(saved(session, tmp_path).read_text())
    notebook["cells"][2]["source"] = f"open(bytes({list(bytes(key))})).read()"
    notebook["cells"][4]["source"] = "open('../.env').read()"
    notebook["metadata"]["exec_agent"]["environment"]["packages"]["ipykernel"] = "0.1"
    (path := tmp_path / "edited.ipynb").write_text(json.dumps(notebook))
    found = report(server.home, "replay", path, "--project", server.root)
    assert outcomes(found) == ["fails", "fails"]
    assert found["notes"][0].startswith("It does not verify.")
    assert "ipykernel 0.1 →" in found["notes"][1]

    notebook["cells"][2]["metadata"]["exec_agent"]["run_id"] = "../../elsewhere"
    path.write_text(json.dumps(notebook))
    refused = command(server.home, "replay", path)
    assert (refused.returncode, "not a recorded notebook" in refused.stderr) == (2, True)


def test_a_forgery_that_reproduces_still_fails(server, session, tmp_path):
    session.run("print(1234567)")
    path = saved(session, tmp_path)
    (forged := tmp_path / "forged.ipynb").write_text(path.read_text().replace("1234567", "7"))
    done = command(server.home, "replay", forged, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["reproduced"], found["edited"]) == (1, True, True)


def test_a_replay_under_landlock_cannot_write_to_the_original_either(server, session, tmp_path):
    (tmp_path / "config").mkdir()
    config = {"ExecAgentApp": {"isolation": "landlock"}}
    (tmp_path / "config/jupyter_server_config.json").write_text(json.dumps(config))
    original = server.workspace / "landlock.txt"
    session.run("print(open('../data.csv').read())")
    session.run(f"open(bytes({list(bytes(original))}), 'a').write('once');")
    found = report(tmp_path, "replay", saved(session, tmp_path), "--project", server.root)
    assert found["isolation"].startswith("confined by landlock")
    assert outcomes(found) == ["same", "fails"]
    assert original.read_text() == "once"


def test_a_terminal_shows_a_progress_bar_and_then_each_cell(server, session, tmp_path):
    session.run("1 + 1", description="Add")
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, "replay", saved(session, tmp_path)]
    env, shown = environment(server.home, TERM="xterm", NO_COLOR="1"), b""
    with subprocess.Popen(arguments, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
            while block := terminal.read(4096):
                shown += block
    assert process.returncode == 0
    for words in (b"Replaying", b"0/1", b"1/1", b"cell 3: Add", b"Reproduced: 1 same"):
        assert words in shown


def test_the_server_replays_a_session_and_bounds_its_reply(server, session):
    assert server.http.get(f"{session.path}/replay").status_code == 404
    session.run("kept = 1")
    for _ in range(30):
        session.run("import os\nfor _ in range(30): print(os.urandom(100).hex())")
    started = server.http.post(f"{session.path}/replay")
    assert (started.status_code, started.json()["status"]) == (202, "running")
    reply = server.http.get(f"{session.path}/replay", params={"wait_secs": 100})
    found = reply.json()
    assert (found["status"], found["reproduced"]) == ("completed", False), found
    assert (found["same"], found["differs"], found["done"]) == (1, 30, 31)
    assert len(reply.content) < 36 * 1024
    assert set(outcomes(found)) == {"differs"}
    assert len(found["cells"]) + found["cells_omitted"] == 31
    assert session.run("kept")["result"] == 1
    assert server.get(session.path)["run_count"] == 32


def test_a_replay_shows_its_progress_is_joined_and_is_cancelled(server, session):
    session.run("1"), session.run(WAITS_IN_A_REPLAY)
    server.post(f"{session.path}/replay")
    wait_for(lambda: server.get(f"{session.path}/replay")["done"] == 1)
    assert server.post(f"{session.path}/replay")["done"] == 1
    processes = replaying(server)
    assert len(processes) > 1
    found = server.call("DELETE", f"{session.path}/replay")
    assert (found["status"], found["reproduced"], found["total"]) == ("cancelled", False, 2)
    wait_for(lambda: all(map(is_gone, processes)))


def test_a_replay_does_not_outlive_a_server_that_is_killed(start_server, tmp_path):
    server = start_server(env={"TMPDIR": str(tmp_path)})
    session = server.session()
    session.run("1"), session.run(WAITS_IN_A_REPLAY)
    server.post(f"{session.path}/replay")
    wait_for(lambda: server.get(f"{session.path}/replay")["done"] == 1)
    processes = replaying(server)
    assert [*tmp_path.glob("replay-*")]
    server.crash()
    wait_for(lambda: all(map(is_gone, processes)))
    assert not [*tmp_path.glob("replay-*")]


@pytest.mark.parametrize(
    "option", [["--timeout-secs", "0"], ["--workspace", "none"], ["--env", "NONE"]]
)
def test_a_wrong_option_is_refused_at_once(server, story, option):
    done = command(server.home, "replay", server.root / story.created["notebook_path"], *option)
    assert (done.returncode, option[0] in done.stderr) == (2, True)
