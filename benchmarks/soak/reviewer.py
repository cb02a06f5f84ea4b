"""The part of the soak that exports, searches and deletes while the agents work."""

import contextlib
import io
import json
import math
import random
import secrets
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2

from jupyter_exec_agent.audit.verify.verifier import verify
from jupyter_exec_agent.workspace.folder import Folder

from .agent import EXECUTION_LOG

PRINTED = "".join(f"{number}\n" for number in range(300))
# Enough output that an export is still being made while its start is downloaded.
SCRATCH_CODE = """\
import os
print("{mark}")
display({{"image/png": os.urandom(600_000).hex()}}, raw=True)
for number in range(40):
    open(f"{{os.environ['EXEC_OUTPUT_DIR']}}/{{number}}.txt", "w").close()"""
SCRATCH_RUNS = 5


class Reviewer:
    """A simulated person who reads and deletes the record, and checks what comes back."""

    def __init__(self, soak, agents):
        self.soak = soak
        self.agents = agents
        self.random = random.Random(f"{soak.options.seed} reviewer")
        self.outcomes = Counter()
        self.deleted = []

    def work(self, reviews, first_run, runs):
        """Spreads the reviews over the agents' runs, so that some coincide with kills."""
        kinds = {self.export: 4, self.search: 4, self.export_during_a_deletion: 2}
        chosen = self.random.choices([*kinds], [*kinds.values()], k=reviews)
        for number, review in enumerate(chosen):
            while len(self.soak.run_secs) < first_run + runs * number // reviews:
                if self.soak.aborted.wait(0.05):
                    return
            review(self.random.choice(self.agents))

    def verify(self, content, *folders):
        keys = (self.soak.server.home / "data").glob("exec-agent/keys/*.pub")
        trusted = {key.read_text().strip() for key in keys}
        return verify(io.BytesIO(content), trusted, lambda _: folders)

    def export(self, agent, form=None):
        """An export must verify, and hold every run that was acknowledged before it began."""
        soak = self.soak
        run_ids = list(agent.run_ids)
        printed = list(agent.printed)
        form = form or self.random.choice(["ipynb", "ipynb", "zip", "html", "py", "jsonl"])
        if form == "jsonl":
            reply = soak.request("GET", f"{agent.path}/audit")
        else:
            reply = soak.request("GET", f"{agent.path}/notebook", format=form)
        what = f"the {form} export of {agent.name}"
        found = self.verify(reply.content, Folder(soak.server.workspace))
        self.outcomes[f"export as {form}"] += 1
        soak.expect(found.verified, f"{what} ({reply.status_code}) has {found.problems}")
        soak.expect(not found.attachments_missing, f"{what} lacks attachments: {found.notes}")
        if not found.verified:
            return
        text = _text_of(reply.content, form)
        absent = [run_id for run_id in run_ids if run_id not in text]
        soak.expect(not absent, f"{what} lacks the runs {absent[:5]}")
        if form in ("ipynb", "zip"):
            stdout = _stdout_by_run(text)
            wrong = [run_id for _, run_id in printed if stdout.get(run_id) != PRINTED]
            soak.expect(not wrong, f"{what} lacks what {wrong[:5]} printed")

    def search(self, agent):
        """Search the workspace and the logs concurrently. Each search has one right answer."""
        soak = self.soak

        def search_for(key, run_id):
            found = soak.call("GET", "/search", pattern=f"^{key}$")["matches"]
            lines = [(match["path"], match["text"]) for match in found]
            soak.expect(lines == [(EXECUTION_LOG, key)], f"a search for {key} found {lines}")
            log = soak.call("GET", f"/runs/{run_id}/log", pattern=r"^29\d$")["text"]
            soak.expect(len(log.splitlines()) == 10, f"a search in {run_id} found {log!r}")

        wanted = agent.printed[-6:]
        with ThreadPoolExecutor(6) as threads:
            for search in [threads.submit(search_for, *pair) for pair in wanted]:
                search.result()
        self.outcomes["search"] += 2 * len(wanted)

    def export_during_a_deletion(self, _):
        """The export is whole, or the client is told that it failed."""
        soak = self.soak
        session_id, marks = self.scratch_session()
        path = f"/sessions/{session_id}"
        form = self.random.choice(["ipynb", "zip"])
        delete_after_bytes = self.random.choice([0, 1, 10**6, 3 * 10**6, 6 * 10**6, math.inf])
        received = bytearray()
        outcome = "cut off"
        deletion = None
        with ThreadPoolExecutor(1) as thread:
            if delete_after_bytes == 0:
                deletion = thread.submit(self.delete, session_id)
            with (
                contextlib.suppress(httpx2.NetworkError, httpx2.RemoteProtocolError),
                soak.http.stream("GET", soak.url(f"{path}/notebook?format={form}")) as reply,
            ):
                for block in reply.iter_bytes():
                    received += block
                    if deletion is None and len(received) >= delete_after_bytes:
                        deletion = thread.submit(self.delete, session_id)
                outcome = {200: "whole", 404: "refused"}.get(reply.status_code, reply.status_code)
            (deletion or thread.submit(self.delete, session_id)).result()
        self.outcomes[f"export during a deletion: {outcome}"] += 1
        soak.expect(isinstance(outcome, str), f"an export of {session_id} answered {outcome}")
        if outcome == "whole" or self.verify(bytes(received)).verified:
            self.expect_whole(session_id, bytes(received), form, marks)

    def kill_the_server_in_a_deletion(self):
        """After the restart the session is all there, or all gone."""
        soak = self.soak
        session_id, marks = self.scratch_session()
        path = f"/sessions/{session_id}"
        logs = next((soak.server.home / "data").glob(f"exec-agent/*/sessions/{session_id}"), None)

        def count_files():
            return sum(1 for _ in logs.glob("*/*")) if logs else 0

        def begin_deleting():
            """Returns once the first file has gone, so that the kill comes midway."""
            files = count_files()
            deletion = thread.submit(soak.http.delete, soak.url(f"{path}/record"))
            with contextlib.suppress(FileNotFoundError):
                while not deletion.done() and count_files() == files:
                    time.sleep(0.0005)

        with ThreadPoolExecutor(1) as thread:
            soak.kill_the_server(just_before=begin_deleting)
        reply = soak.request("GET", f"{path}/notebook", format="zip")
        self.outcomes[f"kill in a deletion: {'gone' if reply.status_code == 404 else 'kept'}"] += 1
        if reply.status_code != 404:
            self.expect_whole(session_id, reply.content, "zip", marks)
        self.delete(session_id)

    def scratch_session(self):
        """A closed session, and what each of its completed runs printed."""
        soak = self.soak
        name = f"scratch-{secrets.token_hex(4)}"
        marks = {}
        path = f"/sessions/{name}"
        for _ in range(20):  # a kernel that is killed as it starts takes its session with it
            # A call that is repeated after a kill may find the name taken by its first attempt.
            if soak.request("POST", "/sessions", name=name).status_code in (201, 409):
                break
        for _ in range(SCRATCH_RUNS):
            mark = secrets.token_hex(8)
            code = SCRATCH_CODE.format(mark=mark)
            run = soak.call("POST", f"{path}/runs", code=code, idempotency_key=mark, wait_secs=120)
            if run["status"] == "completed":
                marks[run["run_id"]] = f"{mark}\n"
        return soak.call("DELETE", path)["session_id"], marks

    def expect_whole(self, session_id, content, form, marks):
        found = self.verify(content)
        is_whole = found.verified and found.runs == SCRATCH_RUNS
        if form == "zip":  # a notebook only links to attachments, which were deleted
            is_whole = is_whole and not found.attachments_missing
        if is_whole:
            is_whole = _stdout_by_run(_text_of(content, form)).items() >= marks.items()
        self.soak.expect(is_whole, f"the export of {session_id} is not whole: {found}")

    def delete(self, session_id):
        soak = self.soak
        path = f"/sessions/{session_id}"
        status = soak.request("DELETE", f"{path}/record").status_code
        soak.expect(status in (204, 404), f"deleting {session_id} answered {status}")
        status = soak.request("GET", path).status_code
        soak.expect(status == 404, f"{session_id} answers {status} after its deletion")
        self.deleted.append(session_id)

    def check_at_the_end(self):
        """Every session can be exported, and no file of a deleted one is left."""
        for agent in self.agents:
            self.export(agent, "zip")
        ids = [session_id.removeprefix("session-") for session_id in self.deleted]
        for path in self.soak.server.home.rglob("*"):
            self.soak.expect(not any(part in path.name for part in ids), f"{path} was not deleted")


def _text_of(content, form):
    """The export as text. For a zip, that is its notebook."""
    if form != "zip":
        return content.decode()
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        return zipped.read(zipped.namelist()[0]).decode()


def _stdout_by_run(notebook):
    return {
        cell["id"]: "".join(
            output["text"] for output in cell["outputs"] if output.get("name") == "stdout"
        )
        for cell in json.loads(notebook)["cells"]
        if cell["cell_type"] == "code"
    }
