"""Sessions and their runs, from creation to deletion."""

import re
import sys

from ..support.refusals import refused
from ..support.server import Session, notices

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")


def test_info_gives_the_limits_and_the_environment(server):
    info = server.get("/info")
    expected = {
        "enabled": True,
        "default_provider": "local",
        "max_output_bytes": 16 * 1024,
        "max_wall_secs": 86400,
        "default_run_timeout_secs": 600,
        "max_sessions": 32,
        "artifact_root_relative": ".execution_artifacts",
        "sandbox_dir": str(server.workspace),
        "project_dir": str(server.root),
        "artifact_limits": {
            "max_file_bytes": 32 * 2**20,
            "max_total_bytes_per_run": 128 * 2**20,
            "max_files_per_run": 200,
        },
    }
    assert {name: info[name] for name in expected} == expected
    assert {"python", "shell"} <= set(info["languages"])
    assert info["profiles"]["quick"] == {"timeout_secs": 5, "memory_bytes": 256 * 2**20}
    assert sys.version.startswith(info["python_version"])
    assert "pandas" in info["packages"]


def test_a_session_from_creation_to_deletion(server):
    http = server.http
    reply = http.post("/sessions", json={"name": "étude 1/2", "cwd": "a/b", "env": {"KEY": "v"}})
    assert reply.status_code == 201
    session = Session(server, reply.json())
    assert (session.created["state"], session.created["cwd"]) == ("idle", "a/b")
    kernels = http.get(f"{server.url}api/kernels").json()
    assert session.created["kernel_id"] in [kernel["id"] for kernel in kernels]
    refused(http.post("/sessions", json={"name": "étude 1/2"}), 409, "name_taken")

    session.run("import os; total = 40\n!touch $EXEC_OUTPUT_DIR/kept")
    run = server.post(
        "/sessions/étude 1%2F2/runs", code="total + 2, os.environ['KEY'], os.getcwd()"
    )
    assert run["result"] == [42, "v", str(server.workspace / "a/b")]
    assert (run["job_id"], run["session_id"], run["actor"]) == (run["run_id"], session.id, "agent")
    assert (run["terminal"], run["background"], run["auto_promoted"]) == (True, False, False)
    assert all(TIME.fullmatch(run[name]) for name in ("created_at", "started_at", "finished_at"))
    assert server.get(f"/runs/{run['run_id']}") == run
    assert server.get(session.path)["run_count"] == 2
    assert "Close it" in refused(http.delete(f"{session.path}/record"), 409, "session_busy")

    assert session.close()["state"] == session.close()["state"] == "closed"
    refused(http.post(f"{session.path}/runs", json={"code": "1"}), 409, "session_closed")
    assert server.get(f"/runs/{run['run_id']}") == run
    files = [
        server.root / session.created["notebook_path"],
        server.workspace / session.created["artifact_dir"],
    ]
    assert all(path.exists() for path in files)
    assert server.session(name="étude 1/2").close()["session_id"] != session.id

    assert http.delete(f"{session.path}/record").status_code == 204
    assert not any(path.exists() for path in files)
    for path in (session.path, f"/runs/{run['run_id']}", f"/runs/{run['run_id']}/log"):
        refused(http.get(path), 404, "not_found")


def test_a_runs_cwd_is_for_that_run_alone(shared_session):
    (shared_session.server.workspace / "inner").mkdir()
    code = "import os; os.path.basename(os.getcwd())"
    assert shared_session.run(code, cwd="inner")["result"] == "inner"
    assert shared_session.run(code)["result"] == "agent-workspace"


def test_variables_are_listed_with_shape_and_a_short_preview(session):
    assert session.server.get(f"{session.path}/variables")["variables"] == []
    session.run(
        "import numpy, pandas\n"
        "frame = pandas.DataFrame({'a': range(1000), 'b': 0.5})\n"
        "grid, text = numpy.zeros((20, 30)), 'x' * 10_000_000\n"
        "odd = type('Odd', (), {'__repr__': lambda self: 1 / 0})()"
    )
    found = session.server.get(f"{session.path}/variables")["variables"]
    assert [(v["name"], v["type"], v["shape"]) for v in found] == [
        ("frame", "DataFrame", [1000, 2]),
        ("grid", "ndarray", [20, 30]),
        ("odd", "Odd", None),
        ("text", "str", [10_000_000]),
    ]
    assert (found[0]["preview"], found[1]["size"]) == ("columns: a, b", 4800)
    assert all(0 < len(variable["preview"]) <= 160 for variable in found)
    assert session.server.get(session.path)["run_count"] == 1


def test_a_preview_that_hangs_does_not_block_the_session(session):
    session.run("import time; stuck = type('Stuck', (), {'__repr__': lambda _: time.sleep(999)})()")
    reply = session.server.http.get(f"{session.path}/variables")
    assert "'stuck'" in refused(reply, 409, "session_busy")
    assert session.run("type(stuck).__name__")["result"] == "Stuck"


def test_in_subprocess_mode_each_run_has_a_clean_interpreter(start_server):
    server = start_server(local_python_mode="subprocess")
    session = server.session()
    first = session.run("import json; json.mark = x = 1; open('f', 'w').write('kept'); x")
    second = session.run("import json; 'x' in dir(), hasattr(json, 'mark'), open('f').read()")
    assert (first["result"], second["result"]) == (1, [False, False, "kept"])
    assert notices(second) == []
    assert server.get("/info")["local_python_mode"] == "subprocess"
    assert [cell.cell_type for cell in session.notebook().cells].count("code") == 2


def test_a_disabled_server_says_how_to_turn_it_on(start_server):
    server = start_server(enabled=False)
    assert server.get("/info")["enabled"] is False
    assert server.get("/sessions")["sessions"] == []
    for reply in (
        server.http.post("/sessions"),
        server.http.post("/sessions/any/runs", json={"code": "1"}),
        server.http.post("/sessions/any/jobs", json={"code": "1"}),
        server.http.post("/tools/execute_python", json={"code": "1"}),
        server.http.post("/tools/write_file", json={"path": "a", "content": ""}),
        server.http.put("/files/a", content=b"a"),
    ):
        assert "ExecAgentApp.enabled" in refused(reply, 503, "execution_disabled")
    assert server.http.get(f"{server.url}api/kernels").json() == list(server.root.iterdir()) == []
