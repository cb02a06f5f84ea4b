"""What a new server finds after a crash or a shutdown, with in-memory kernels."""

import pytest

from jupyter_exec_agent.errors import ExecutionDisabled, NotFound

from ..support.simulation import notice_codes


def test_after_a_crash_unfinished_runs_fail_with_their_output_and_files(simulate):
    server = simulate()
    session = server.open(name="work", env={"API_KEY": "secret"})
    finished = server.run(session, "print done")
    running = server.submit(session, "print one; print two; sleep 999")
    waiting = server.submit(session, "result 1")
    server.advance(1)
    folder = server.paths.workspace / running.output.artifact_dir
    folder.mkdir(parents=True)
    (folder / "table.csv").write_text("a,b\n1,2\n")
    with (running.output.folder / "stdout").open("a") as log:  # the log is ahead of its row
        log.write("three\n")

    server.crash()
    server.start()

    assert server.store.run(finished.run_id) == finished
    cut_off, never_ran = server.store.run(running.id), server.store.run(waiting.id)
    assert (cut_off.error.type, cut_off.state_lost) == ("ServerCrashed", True)
    assert (server.stdout(cut_off), cut_off.last_line) == ("one\ntwo\nthree\n", "three")
    assert [file.path.rpartition("/")[2] for file in cut_off.attachments] == ["table.csv"]
    assert "did not run" in never_ran.error.message
    after = server.run(server.sessions.get("work"), "result 1")
    assert notice_codes(after) == ["fresh_kernel"]
    assert "API_KEY" in after.notices[0].message


def test_a_deletion_that_a_crash_cut_off_is_finished(simulate):
    server = simulate()
    session = server.open()
    server.run(session, "print a")
    server.call(server.sessions.close(session.id))
    server.store.begin_deletion(session.record)

    server.crash()
    server.start()

    with pytest.raises(NotFound):
        server.sessions.get(session.id)
    assert not server.store.files_of(session.id).exists()
    assert not list(server.paths.notebooks.glob("*.ipynb"))


def test_a_shutdown_gives_runs_their_status_and_leaves_nothing_to_recover(simulate):
    server = simulate()
    session = server.open()
    run = server.submit(session, "stubborn; sleep 999")
    server.advance(1)

    server.call(server.managers.stop())
    with pytest.raises(ExecutionDisabled):
        server.submit(session, "result 1")
    server.start()

    record = server.store.run(run.id)
    assert (record.status, record.error.type) == ("cancelled", "ServerShutdown")
    assert server.sessions.get(session.id).state == "stopped"
