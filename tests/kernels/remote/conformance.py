"""What must hold wherever a kernel runs. Each engine's test module imports these suites."""

import hashlib
import random

import psutil
import pytest

from ...support.refusals import refused
from ...support.server import notices, wait_for

DEFINE_WRITE = """
import os, pathlib, random
def write(name, size):
    path = pathlib.Path(os.environ["EXEC_OUTPUT_DIR"], name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(random.Random(size).randbytes(size))
"""


def start_job(session, code, **arguments):
    """Start a job, wait until its code has begun, and return its path in the API."""
    job = session.job(f"print('begun')\n{code}", **arguments)
    wait_for(lambda: session.server.get(f"/runs/{job['run_id']}")["stdout"])
    return f"/runs/{job['run_id']}"


class AnyKernelSuite:
    """For every kernel, local or remote. The tests share one session."""

    @pytest.fixture(scope="class")
    @classmethod
    def session(cls, engine):
        opened = engine.session(env={"COLOUR": "green"})
        yield opened
        opened.close()

    def test_a_run_gives_its_text_result_and_error(self, session):
        run = session.run(
            "import os, sys\nprint('é', os.environ['COLOUR'])\nos.write(2, b'e')\n[1]"
        )
        assert (run["stdout"], run["stderr"], run["result"]) == ("é green\n", "e", [1])
        assert (run["status"], notices(run)) == ("completed", [])
        failed = session.run("1 / 0")
        assert (failed["status"], failed["error"]["type"]) == ("failed", "ZeroDivisionError")

    def test_variables_and_exports_carry_over_between_runs(self, session):
        session.run("kept = 41")
        assert session.run("kept + 1")["result"] == 42
        session.run("export SHAPE=round", language="shell")
        shell = session.run("echo $SHAPE; exit 3", language="shell")
        assert (shell["stdout"], shell["exit_code"]) == ("round\n", 3)
        listed = session.server.get(f"{session.path}/variables")["variables"]
        assert "kept" in [variable["name"] for variable in listed]

    def test_plots_shown_and_saved_become_attachments(self, session):
        run = session.run(
            "import os, matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.title('Rise')\n"
            "plt.savefig(os.environ['EXEC_OUTPUT_DIR'] + '/saved.png')\nplt.show()"
        )
        assert len(run["attachments"]) == 2
        for attachment in run["attachments"]:
            assert "Rise" in attachment["summary"]
            assert (session.server.workspace / attachment["path"]).read_bytes()[1:4] == b"PNG"

    def test_written_files_arrive_whole_even_if_the_run_fails(self, session):
        sizes = {"empty": 0, "deep/é.bin": 3 * 2**20 + 5}
        run = session.run(f"{DEFINE_WRITE}\nfor n, s in {sizes}.items(): write(n, s)\n1 / 0")
        found = {item["size_bytes"]: item for item in run["attachments"]}
        for name, size in sizes.items():
            data = random.Random(size).randbytes(size)
            assert found[size]["path"].endswith(f"/{name}")
            assert found[size]["sha256"] == hashlib.sha256(data).hexdigest()
            assert session.server.http.get(f"/files/{found[size]['path']}").content == data
        assert session.run(f"os.path.getsize({found[0]['path']!r})")["result"] == 0

    def test_summaries_are_collected(self, session):
        run = session.run(
            'echo "## One step" > "$EXEC_TASK_SUMMARY"; echo "**Found**" > "$EXEC_SESSION_SUMMARY"',
            language="shell",
        )
        assert "One step" in session.server.get(f"/runs/{run['run_id']}/outputs")["summary_html"]
        (section,) = session.server.get(f"{session.path}/summary")["sections"]
        assert "<strong>Found</strong>" in section["html"]

    def test_a_timeout_keeps_output_files_and_variables(self, session):
        session.run(f"{DEFINE_WRITE}\nimport time\nheld = 7")
        run = session.run("write('early', 9)\nprint('so far')\ntime.sleep(600)", timeout_secs=2)
        assert (run["status"], run["stdout"], run["state_lost"]) == ("timeout", "so far\n", False)
        assert [item["size_bytes"] for item in run["attachments"]] == [9]
        assert session.run("held")["result"] == 7

    @pytest.mark.parametrize("code", ["import time; time.sleep(600)", "!sleep 600"])
    def test_a_job_is_cancelled(self, session, code):
        run = session.server.post(f"{start_job(session, code)}/cancel")
        assert (run["status"], run["state_lost"]) == ("cancelled", False)

    def test_code_that_ignores_an_interrupt_is_killed(self, session):
        pid = session.run("import os, signal, time\nos.getpid()")["result"]
        job = start_job(
            session, "signal.signal(2, signal.SIG_IGN)\nprint('ignoring')\ntime.sleep(600)"
        )
        wait_for(lambda: "ignoring" in session.server.get(job)["stdout"])
        run = session.server.post(f"{job}/cancel")
        assert (run["status"], run["state_lost"]) == ("cancelled", True)
        assert "so it was killed" in run["error"]["message"]
        check = f"import os\nos.getpid() != {pid} and os.path.exists('/proc/{pid}/fd/0')"
        assert session.run(check)["result"] is False

    def test_a_kernel_that_dies_is_reported_and_the_session_goes_on(self, session):
        run = session.run("import os\nmortal = 1\nos.kill(os.getpid(), 9)")
        assert (run["status"], run["error"]["type"]) == ("failed", "KernelDied")
        assert run["state_lost"]
        after = session.run("'before_death' in dir()")
        assert (after["result"], notices(after)) == (False, ["fresh_kernel"])

    def test_the_notebook_has_a_cell_for_each_run(self, session):
        session.run("from PIL import Image\ndisplay(Image.new('RGB', (4, 4)))")
        runs = session.server.get(f"{session.path}/runs")["runs"]
        cells = [cell for cell in session.notebook().cells if cell.cell_type == "code"]
        assert [c.metadata.exec_agent.run_id for c in cells] == [r["run_id"] for r in runs[::-1]]
        assert "image/png" in cells[-1].outputs[0].data

    def test_a_sent_file_is_there_for_code(self, session):
        data = random.Random(0).randbytes(11 * 2**20)
        session.server.http.put("/files/in/data é.bin", content=data).raise_for_status()
        sent = session.server.post(f"{session.path}/files", path="in/data é.bin")
        assert sent == {"path": "in/data é.bin", "size_bytes": len(data)}
        run = session.run("sha256sum data*", language="shell", cwd="in")
        (session.server.workspace / sent["path"]).unlink()  # other tests may share the server
        assert run["stdout"].split()[0] == hashlib.sha256(data).hexdigest()


class RemoteKernelSuite(AnyKernelSuite):
    """For a kernel that shares no files with the server."""

    def test_the_servers_files_are_hidden_and_the_kernel_is_called_unconfined(
        self, engine, session
    ):
        code = f"import os\n[os.getcwd(), os.path.exists({str(engine.server.root)!r})]"
        assert session.run(code)["result"] == [str(engine.remote_dir), False]
        provider = engine.server.get("/info")["providers"][engine.provider]
        assert (provider["remote"], provider["tools"]) == (True, False)
        assert provider["isolation"] == session.created["isolation"]
        assert provider["isolation"]["backend"] == "none"
        briefing = engine.server.http.get("/briefing").text.splitlines()
        (line,) = (line for line in briefing if f"provider `{engine.provider}`" in line)
        assert "not confined" in line

    def test_it_says_that_it_has_no_checkpoints(self, engine, session):
        assert session.created["can_checkpoint"] is False
        for path, body in (
            (f"{session.path}/checkpoints", {}),
            ("/sessions", {"fork_of": session.id}),
        ):
            reply = engine.server.http.post(path, json=body)
            assert "remote" in refused(reply, 400, "invalid_argument")

    def test_files_over_the_limits_stay_remote_and_are_named(self, engine, session):
        sizes = {"a": 5 * 2**20, "b": 4 * 2**20, "c": 3 * 2**20, "d": 1}
        run = session.run(f"{DEFINE_WRITE}\nfor n, s in {sizes}.items(): write(n, s)")
        assert [item["path"][-1] for item in run["attachments"]] == ["b", "d"]
        (notice,) = run["notices"]
        assert ": a (artifact_max_file_bytes" in notice["message"]
        assert ": c (artifact_max_total_bytes_per_run" in notice["message"]
        assert (engine.remote_dir / (run["attachments"][0]["path"][:-1] + "a")).exists()
        many = session.run("for n in range(30): write(str(n), 1)")
        assert (len(many["attachments"]), notices(many)) == (10, ["artifact_limit"])

    def test_mail_to_a_remote_session_is_refused(self, engine, session):
        reply = engine.server.http.post(f"{session.path}/mail", json={"body": "Hello"})
        assert "is remote" in reply.json()["message"]

    def test_closing_ends_the_kernel(self, engine):
        session = engine.session(cwd="own/folder")
        pid, cwd = session.run("import os\n[os.getpid(), os.getcwd()]")["result"]
        assert cwd == str(engine.remote_dir / "own/folder")
        session.close()
        wait_for(lambda: not is_running(pid))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
