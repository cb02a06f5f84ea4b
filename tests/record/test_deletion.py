"""Deleting a session's record survives a crash."""

import httpx2
import pytest

from ..support.server import Server

pytestmark = pytest.mark.integration

# The server dies as it is about to remove its Nth file.
CRASH_IN_DELETION = """
import os, sys
def crash(event, arguments, countdown=[{nth}]):
    if event == "os.remove" and str(arguments[0]).endswith(("stdout", ".ipynb", "kept.txt")):
        countdown[0] -= 1
        if not countdown[0]:
            os._exit(9)
sys.addaudithook(crash)
"""


@pytest.mark.parametrize("nth", [2, 4])
def test_a_deletion_that_a_crash_cuts_off_is_finished(tmp_path, nth):
    server = Server(tmp_path)
    hook = tmp_path / "config/jupyter_server_config.py"
    hook.write_text(CRASH_IN_DELETION.format(nth=nth))
    try:
        session = server.start().session()
        for _ in range(2):
            session.run("echo printed; echo written > $EXEC_OUTPUT_DIR/kept.txt", language="shell")
        session.close()
        with pytest.raises(httpx2.TransportError):
            server.http.delete(f"{session.path}/record")
        server.crash()
        hook.unlink()
        server.start()
        assert server.http.get(f"{session.path}/notebook").status_code == 404
        assert [*tmp_path.rglob(f"*{session.id.removeprefix('session-')}*")] == []
    finally:
        server.stop()
