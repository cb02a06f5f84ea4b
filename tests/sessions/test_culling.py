"""Idle kernels are stopped, by us and by Jupyter, and a silent job is not taken for idleness."""

from datetime import datetime

from ..support.runs import Gate, refusal, result, state
from ..support.server import notices, offers_restore, wait_for


def test_an_idle_session_gives_up_its_slot_and_comes_back_on_its_next_run(start_server):
    server = start_server(session_idle_secs=0.5, max_sessions=1, warm_kernels=1)
    session = server.session()
    session.run("x = 1")
    wait_for(lambda: state(session) == "stopped" and not server.descendants())
    assert server.get(session.path)["kernel_id"] is None

    other, gate = server.session(), Gate(server)
    job = other.job(gate.code)
    gate.reached()
    assert result(server, job, wait_secs=2)["status"] == "running"
    assert refusal(server, "POST", f"{session.path}/runs", code="1")["code"] == "too_many_sessions"
    other.close()

    after = session.run("'x' in globals()")
    assert (after["result"], notices(after)) == (False, ["fresh_kernel"])
    assert "idle" in after["notices"][0]["message"]
    assert offers_restore(after)


def test_a_silent_job_keeps_its_kernel_from_culling_and_the_server_active(start_server):
    culler = {"cull_idle_timeout": 5, "cull_interval": 1, "cull_busy": True}
    server = start_server(config={"MappingKernelManager": culler})
    working, gate = server.session(), Gate(server)
    job = working.job(gate.code)
    gate.reached()
    idle = server.session()
    idle.run("x = 1")

    # The culler has passed over the job's kernel, which has been silent for longer.
    wait_for(lambda: state(idle) == "stopped")
    assert result(server, job, 0)["status"] == "running"

    def last_activity():  # what JupyterHub's culler reads; asking does not count as activity
        return datetime.fromisoformat(server.get(f"{server.url}api/status")["last_activity"])

    before = last_activity()
    wait_for(lambda: last_activity() > before)
    gate.open()
    assert result(server, job)["status"] == "completed"
    assert notices(idle.run("1")) == ["fresh_kernel"]


def test_a_server_that_shuts_down_when_idle_waits_for_the_job(start_server, tmp_path):
    # Jupyter looks once a minute. This makes it look five times a second.
    eager = """
def _load_jupyter_server_extension(server):
    from tornado.ioloop import PeriodicCallback
    seen = []
    def look():
        seen.extend(server.kernel_manager.list_kernel_ids()[:1])
        if seen:
            server.shutdown_no_activity()
    PeriodicCallback(look, 200).start()
"""
    (tmp_path / "eager.py").write_text(eager)
    settings = {"shutdown_no_activity_timeout": 1, "jpserver_extensions": {"eager": True}}
    server = start_server(
        config={"ServerApp": settings}, env={"PYTHONPATH": str(tmp_path)}, session_idle_secs=2
    )

    server.session().job("import time; time.sleep(3); open('finished', 'w').close()")
    assert server.process.wait(100) == 0
    assert (server.workspace / "finished").exists()
    assert "shutting down" in server.log.read_text()
