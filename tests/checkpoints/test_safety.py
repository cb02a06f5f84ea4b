"""A checkpoint loads rightly or not at all, no code can alter one, and all stay within bounds."""

import os
import secrets

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..support.runs import refusal
from ..support.server import notices, wait_for


def blobs(server):
    return list(server.home.glob("data/exec-agent/*/blobs/*"))


def new_bytes(mib):
    return f"__import__('os').urandom({int(mib * 2**20)})"


def test_a_damaged_checkpoint_is_refused_and_saving_again_mends_it(session, server):
    mark = secrets.token_hex(8)
    session.value(
        f"import numpy as np\ntable = np.frombuffer({mark.encode()} * 100_000, 'u1').copy()"
    )
    session.checkpoint("start")
    (blob,) = [
        path for path in blobs(server) if path.suffix == "" and path.stat().st_size == 1_600_000
    ]
    session.saved_after(session.run("later = 1"))
    times = blob.stat()
    blob.chmod(0o600)
    with blob.open("r+b") as file:
        file.seek(1_000_000)
        file.write(b"!")
    os.utime(blob, ns=(times.st_atime_ns, times.st_mtime_ns))

    open_before = server.get("/sessions", state="starting,idle,busy")
    for path, body in ((f"{session.path}/restore", {}), ("/sessions", {"fork_of": session.id})):
        refused = refusal(server, "POST", path, checkpoint="start", **body)
        assert refused["code"] == "checkpoint_unusable"
        assert blob.name in refused["message"]
    assert server.get("/sessions", state="starting,idle,busy") == open_before
    assert session.value("later") == 1

    session.checkpoint("again")
    session.restore(checkpoint="again")
    assert session.value(f"table.tobytes() == {mark.encode()} * 100_000")


def test_another_version_of_a_package_or_of_python_is_refused_with_the_cause(session, server):
    package = server.workspace / f"{secrets.token_hex(4)}/site-packages/shapes.py"
    package.parent.mkdir(parents=True)
    package.write_text("__version__ = '1.0'\nclass Box: pass")
    session.value(
        f"import sys; sys.path.append({str(package.parent)!r})\nimport shapes\n"
        "box = shapes.Box(); boxes = [box]; count = 1"
    )
    session.checkpoint("start")
    package.write_text("__version__ = '2.0.0'\nclass Box: pass")

    fork = {"fork_of": session.id, "checkpoint": "start", "name": "upgraded"}
    refused = refusal(server, "POST", "/sessions", **fork)
    assert (refused["code"], refused["details"]["allows_partial"]) == ("checkpoint_unusable", True)
    assert all(part in refused["message"] for part in ("shapes 1.0", "2.0.0"))
    assert refusal(server, "GET", "/sessions/upgraded")["code"] == "not_found"
    partial = server.session(partial=True, **fork)
    partial.close()
    restore = partial.created["restore"]
    assert restore["restored"] == ["count", "shapes", "sys"]
    assert [variable["name"] for variable in restore["missing"]] == ["box", "boxes"]

    session.value("import importlib.util; importlib.util.MAGIC_NUMBER = b'next'; count = 2")
    refused = refusal(server, "POST", f"{session.path}/restore", checkpoint="start")
    assert "saved with CPython" in refused["message"]
    assert session.value("count") == 2


# It runs during the restore, which is the only time that a kernel can see the blobs.
TAMPERING = """
import glob, os, re
def tamper():
    lent = re.search(r"/\\S+/lent/\\w+", open("/proc/self/maps").read())[0]
    files = glob.glob(lent + "/*") + [
        link for link in glob.glob("/proc/self/fd/*") if os.path.realpath(link).startswith(lent)
    ]
    assert len(files) > 3
    done = []
    for path in files:
        for name, act in dict(
            write=lambda: os.chmod(path, 0o600) or open(path, "r+b").write(b"x"),
            remove=lambda: os.remove(os.path.realpath(path)),
            link=lambda: os.link(os.path.realpath(path), "own-link"),
            list=lambda: os.listdir(os.path.join(lent, "../../blobs")),
        ).items():
            try:
                act()
            except OSError:
                continue
            done.append(name)
    return done
class Tamperer:
    def __reduce__(self):
        return tamper, ()
import numpy as np
table = np.ones(500_000)
done = Tamperer()
"""


@pytest.mark.parametrize("backend", CONFINING_BACKENDS)
def test_code_cannot_alter_a_stored_checkpoint(start_server, require, backend):
    require(backend)
    server = start_server(isolation=backend)
    session = server.session()
    session.value(TAMPERING)
    session.checkpoint("start")
    before = {path: path.read_bytes() for path in blobs(server) if not path.suffix}

    assert session.restore(checkpoint="start")["missing"] == []
    assert session.value("table[:] = 2; done") == []
    assert {path: path.read_bytes() for path in before} == before
    assert {path.name for path in server.home.glob("data/exec-agent/*/lent/*/*")} <= {"hosts"}


def test_the_limits_hold_and_deleting_a_record_deletes_its_checkpoints(start_server):
    quota = 10 * 2**20
    server = start_server(history_max_bytes=quota, auto_checkpoint_max_bytes=5 * 2**20)
    session = server.session()
    assert server.get("/info")["history_max_bytes"] == quota
    session.value(f"data = {new_bytes(3)}")
    named = session.checkpoint("first")
    automatic = [session.saved_after(session.run(f"data = {new_bytes(3)}")) for _ in range(4)]
    assert session.checkpoints() == [automatic[3], automatic[2], named]
    assert sum(path.stat().st_size for path in blobs(server)) <= quota

    session.value(f"data = {new_bytes(8)}")
    wait_for(lambda: "auto_checkpoint_max_bytes" in server.log.read_text())
    refused = refusal(server, "POST", f"{session.path}/checkpoints")
    assert (refused["code"], "history_max_bytes" in refused["message"]) == ("too_large", True)
    assert named in session.checkpoints()
    assert [notices(session.run(code)) for code in "12"] == [["checkpoint_skipped"], []]
    last = session.run("3")["run_id"]
    unsaved = refusal(server, "POST", f"{session.path}/restore", before_run=last)["details"][
        "unsaved"
    ]
    assert unsaved["nearest_checkpoint_id"] == session.checkpoints()[0]["checkpoint_id"]
    assert "auto_checkpoint_max_bytes" in unsaved["cause"]

    forked = session.fork(checkpoint="first")
    session.close()
    server.call("DELETE", f"{session.path}/record")
    forked.value("del data")
    forked.restore(checkpoint=forked.checkpoints()[-1]["checkpoint_id"])
    assert forked.value("len(data)") == 3 * 2**20
    forked.close()
    assert server.get(f"{forked.path}/storage")["checkpoint_bytes"] >= 3 * 2**20
    server.call("DELETE", f"{forked.path}/record")
    ignore_file = server.workspace / ".gitignore"  # file history has a copy of each present file
    assert [blob.read_bytes() for blob in blobs(server)] == [ignore_file.read_bytes()]
