"""Helpers for tests that run code on a real server."""

import contextlib
import json
import secrets

import psutil

from .server import wait_for

FOR_EVER = "import time; print('begun', flush=True); time.sleep(999)"


class Gate:
    """Holds code until the test lets it through."""

    def __init__(self, server):
        self._file = server.workspace / f"gate-{secrets.token_hex(4)}"
        self._mark = self._file.with_suffix(".reached")
        self.code = (
            f"import os, time\nopen({str(self._mark)!r}, 'w').close()\n"
            f"while not os.path.exists({str(self._file)!r}): time.sleep(0.01)\n"
        )

    def reached(self):
        wait_for(self._mark.exists)

    def open(self):
        self._file.touch()


def result(server, run, wait_secs=100):
    return server.get(f"/runs/{run['run_id']}", wait_secs=wait_secs)


def cancel(server, run):
    return server.post(f"/runs/{run['run_id']}/cancel")


def begun(session, code=FOR_EVER, **arguments):
    """A job, once it has printed something."""
    job = session.job(code, **arguments)
    wait_for(lambda: result(session.server, job, 0)["stdout"])
    return job


def state(session):
    return session.server.get(session.path)["state"]


def kernel_id(session):
    return session.server.get(session.path)["kernel_id"]


def runs(session, **arguments):
    """All of them, oldest first."""
    found, page = [], {"next_cursor": ""}
    while page["next_cursor"] is not None:
        path = f"{session.path}/runs"
        page = session.server.get(path, limit=500, cursor=page["next_cursor"], **arguments)
        found += page["runs"]
    return found[::-1]


def refusal(server, method, path, **body):
    reply = server.http.request(method, path, json=body)
    assert reply.is_error, reply.text
    assert reply.json()["hint"]
    return {"status": reply.status_code, **reply.json()}


def cell_ids(notebook):
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    return [cell["metadata"]["exec_agent"]["run_id"] for cell in cells]


def notebook_file(session):
    return session.server.root / session.created["notebook_path"]


def cell_ids_on_disk(session):
    with contextlib.suppress(FileNotFoundError):
        return cell_ids(json.loads(notebook_file(session).read_bytes()))


def jupyters_kernels(server):
    return {kernel["id"] for kernel in server.get(f"{server.url}api/kernels")}


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def running(server, *words):
    """The server's descendants whose arguments begin with these words."""
    found = []
    for process in server.descendants():
        with contextlib.suppress(psutil.NoSuchProcess):
            if tuple(process.cmdline()[1 : 1 + len(words)]) == words:
                found.append(process)
    return found


def kernel_processes(server):
    return running(server, "-m", "ipykernel_launcher")


def install_kernelspec(server, name, argv, **spec):
    folder = server.home / "data/kernels" / name
    folder.mkdir(parents=True)
    spec = {"argv": argv, "display_name": name, "language": "python", **spec}
    (folder / "kernel.json").write_text(json.dumps(spec))
    return folder
