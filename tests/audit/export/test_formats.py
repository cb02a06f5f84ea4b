"""What holds for every format of export."""

import httpx2
import pytest

from jupyter_exec_agent.record import cells, ipynb
from jupyter_exec_agent.record.integrity import StoredRun
from jupyter_exec_agent.record.signing import SigningKey

from ...support.commands import export
from .checking import check


def test_a_session_without_runs_exports_and_a_wrong_format_is_refused(server, session):
    for view in ("audit", "clean"):
        for form in ("ipynb", "html", "py", "zip"):
            assert session.id[-10:].encode() in export(session, view=view, format=form)
    reply = server.http.get(f"{session.path}/notebook", params={"format": "pdf"})
    assert (reply.status_code, reply.json()["message"][:7]) == (400, "format:")


@pytest.mark.parametrize("form", ["ipynb", "zip"])
def test_an_export_that_loses_its_session_midway_fails(server, form):
    session = server.session()
    for _ in range(12):  # more than the sockets hold
        session.run("import os\ndisplay({'image/png': os.urandom(1_500_000).hex()}, raw=True)")
    session.close()
    received = bytearray()
    with server.http.stream("GET", f"{session.path}/notebook", params={"format": form}) as reply:
        server.call("DELETE", f"{session.path}/record")
        with pytest.raises(httpx2.TransportError):  # noqa: PT012
            for block in reply.iter_bytes():
                received += block
    assert not check(server, bytes(received)).verified


def test_making_cells_does_not_change_the_record(sample_record):
    store = sample_record.store
    for record in store.finished_runs(sample_record.session.session_id):
        before = record.model_copy(deep=True)
        run = StoredRun(record, store.files_of(record.session_id, record.run_id))
        run_cells = cells.run_cells(run, store.code(record.run_id))
        list(
            ipynb.encode_notebook(
                SigningKey(store.folder), sample_record.session, "audit", run_cells
            )
        )
        assert record == before
