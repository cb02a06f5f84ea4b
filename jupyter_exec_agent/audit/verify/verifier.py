"""Checks an export against its seal. It needs the file alone, and takes nothing in it on trust."""

import hashlib
import itertools
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable
from typing import IO, Any

from ...errors import ExecAgentError
from ...models import Problem, Verification
from ...models.audit import ProblemKind
from ...outputs.bounds import one_line
from ...record import ipynb, seals
from ...record.cells import FORMAT, Node
from ...record.integrity import Gap, load_run
from ...record.store import Store
from ...workers import cancellable
from ...workspace.folder import Folder
from ..export.archive import LINES, SUMS, attachment_name, blocks_of, parse_sums
from .changes import first_change

Folders = Callable[[Node], Iterable[Folder]]
"""Takes a session's signed facts, and gives the folders that may hold its attachments."""

_MAX_LISTED = 20
_SEALED_TEXT = re.compile(rb"# %s(.*)\n|<!-- %s(.*) -->\n" % (seals.SEAL_MARK, seals.SEAL_MARK))
_MALFORMED = (ValueError, KeyError, IndexError, TypeError, AttributeError, RecursionError)
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


class _Refuted(Exception):
    """Nothing more in the file can be checked."""

    def __init__(self, kind: ProblemKind, message: str) -> None:
        self.problem = Problem(kind=kind, message=one_line(message, 500))


def verify(
    file: IO[bytes], trusted: Collection[str], folders: Folders = lambda _: ()
) -> Verification:
    check = _Check(trusted, folders)
    found = check.found
    try:
        check.any_export(file)
    except _Refuted as refuted:
        found.problems.append(refuted.problem)
    except (*_MALFORMED, *_DAMAGED_ZIP) as error:
        message = f"The file is damaged, or is not an export: {type(error).__name__}: {error}"
        found.problems.append(Problem(kind="unreadable", message=one_line(message, 300)))
    found.problems += [_gap_problem(run_id, gap) for run_id, gap in check.gaps]
    found.verified = not found.problems
    found.problems, found.notes = found.problems[:_MAX_LISTED], found.notes[:_MAX_LISTED]
    if found.attachments_missing:
        found.notes.append(f"{found.attachments_missing} attachment(s) were not found to check.")
        found.notes += [f"Not found: {_shown(path)}" for path in check.missing[:_MAX_LISTED]]
    return found


def note_later_gaps(found: Verification, store: Store, session_id: str) -> None:
    """Tell of what the record has lost since the file was signed. The file itself is whole."""
    gaps = (
        _gap_problem(record.run_id, gap)
        for record in cancellable(ipynb.session_runs(store, session_id))
        for gap in load_run(store, record).gaps
    )
    later = itertools.islice((gap for gap in gaps if gap not in found.problems), _MAX_LISTED)
    found.notes += [f"{gap.message} A new export will be incomplete." for gap in later]


def _gap_problem(run_id: str, gap: Gap) -> Problem:
    message = one_line(gap.describe(run_id))
    return Problem(kind="incomplete", message=message, run_id=one_line(run_id))


class _Check:
    def __init__(self, trusted: Collection[str], folders: Folders) -> None:
        self.found = Verification()
        self.missing: list[str] = []
        self.gaps: dict[tuple[str, Gap], None] = {}
        """Those that the file states, in order. A zip states each one twice."""
        self._trusted, self._folders = trusted, folders

    def any_export(self, file: IO[bytes]) -> None:
        start = file.read(20)
        file.seek(0)
        if start.startswith(b"PK"):
            self._archive(file)
        elif start.startswith((b"#", b"<")):
            self._text(file.read())
        else:
            is_lines = start.startswith(b'{"type"')
            session, runs = self._lines(file) if is_lines else self._notebook(file)
            # A stranger's file does not get to say which files are read.
            folders = list(self._folders(session)) if self.found.key in self._trusted else []
            self._runs(runs, lambda path: _digest_in(folders, path))

    def _notebook(self, file: IO[bytes]) -> tuple[Node, list[Node]]:
        notebook = json.load(file)
        ours, cells = notebook["metadata"].get("exec_agent", {}), notebook["cells"]
        if self._seal(ours.get("seal"), "notebook") != ipynb.head(ours):
            raise _Refuted("edited", "The session's facts or the list of its cells were edited.")
        self.found.session_id = one_line(ours["session_id"])
        if problem := first_change(cells, ours["cells"], self.found.notes):
            self.found.problems.insert(0, problem)
            cells = cells[: (problem.cell or 1) - 1]
        return ours, [facts for cell in cells if (facts := cell["metadata"].get("exec_agent"))]

    def _lines(self, file: IO[bytes]) -> tuple[Node, list[Node]]:
        # The seal covers each line's value, so blank lines and line endings are no edit.
        lines = (line for chunk in file for line in chunk.splitlines() if line.strip())
        *entries, last = map(json.loads, lines)
        if last.keys() != {"type", "seal"} or last["type"] != "seal":
            raise _Refuted("removed", "The last line is not a seal: the end is cut off or edited.")
        signed, head = self._seal(last["seal"], "lines"), seals.START
        for number, entry in enumerate(entries, start=1):
            stated = entry.pop("hash", None)
            head = seals.link(head, seals.digest(entry))
            if stated != head:
                raise _Refuted("edited", f"Line {number} was edited, or is not in its place.")
        if head != signed:
            raise _Refuted("edited", "These are not the lines that were signed, or not all.")
        return entries[0], [entry for entry in entries if entry["type"] == "run"]

    def _text(self, data: bytes) -> bytes:
        end = data.rfind(b"\n", 0, -1) + 1
        if data.endswith(b"\r\n") and seals.SEAL_MARK in data[end:]:
            raise _Refuted("edited", "The file's line endings were changed to CRLF after signing.")
        last = _SEALED_TEXT.fullmatch(data, end)
        stated = last and (last[1] or last[2])
        sealed = stated and json.loads(stated)
        signed = self._seal(sealed, "text")
        if signed != hashlib.sha256(data[:end]).hexdigest() or stated != seals.canonical(sealed):
            raise _Refuted("edited", "The file was edited after it was signed.")
        return data[:end]

    def _archive(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as zipped:
            sums = parse_sums(self._text(zipped.read(SUMS)).decode())
            unseen = {SUMS, *sums}
            for member in zipped.infolist():
                name = member.filename
                if name not in unseen and not member.is_dir():
                    raise _Refuted("added", f"{name} was added to the zip.")
                unseen.discard(name)
                if name in sums:
                    with zipped.open(member) as content:
                        if _digest(content) != sums[name]:
                            raise _Refuted("edited", f"{name} was edited.")
            if unseen:
                raise _Refuted("removed", f"{min(unseen)} was removed from the zip.")
            with zipped.open(LINES) as lines:
                runs = self._lines(lines)[1]
        self._runs(runs, lambda path: sums.get(attachment_name(path)))

    def _seal(self, sealed: Any, document: str) -> str:
        """The end of the chain that it vouches for."""
        if not sealed:
            raise _Refuted("unsigned", "The file has no seal: it is not an export, or lost it.")
        if not seals.is_authentic(sealed) or sealed["document"] != document:
            raise _Refuted("bad_signature", "The seal was edited: its signature does not hold.")
        if sealed["format"] > FORMAT:
            raise _Refuted("unreadable", "A newer release wrote this. Upgrade jupyter-exec-agent.")
        found = self.found
        if sealed["key"] not in self._trusted and sealed["key"] != found.key:
            message = (
                f"It is signed with {sealed['key']}, which is not a key that you trust. "
                "Ask its author for their key, and give it with --key."
            )
            found.problems.append(Problem(kind="untrusted_key", message=message))
        found.key, found.signed_at = sealed["key"], one_line(sealed["signed_at"])
        found.session_id = one_line(sealed.get("session_id", "")) or None
        for gap in sealed.get("gaps", []):
            self._note_gap(gap["run_id"], gap)
        return str(sealed["head"])

    def _note_gap(self, run_id: str, stated: Node) -> None:
        self.gaps[run_id, Gap(stated["part"], stated["problem"])] = None

    def _runs(self, runs: list[Node], digest_of: Callable[[str], str | None]) -> None:
        found = self.found
        found.runs = len(runs)
        for run in cancellable(runs):
            for gap in run.get("gaps", []):
                self._note_gap(run["run_id"], gap)
            for notice in run["notices"]:
                if notice["code"] == "record_incomplete":
                    found.notes.append(one_line(f"{run['run_id']}: {notice['message']}"))
            for attachment in run["attachments"]:
                path = attachment["path"]
                actual = digest_of(path)
                if actual is None:
                    found.attachments_missing += 1
                    self.missing.append(path)
                    continue
                found.attachments_checked += 1
                if actual != attachment["sha256"]:
                    message = f"The attachment {_shown(path)} has changed since its run."
                    found.problems.append(
                        Problem(
                            kind="attachment_changed",
                            message=one_line(message, 500),
                            run_id=one_line(run["run_id"]),
                        )
                    )


def _digest_in(folders: list[Folder], path: str) -> str | None:
    """Of the first copy that is found: in a workspace, or in a zip that was unpacked."""
    for folder, name in itertools.product(folders, (path, attachment_name(path))):
        try:
            with folder.open(name) as file:
                return _digest(file)
        except (ExecAgentError, OSError):
            continue
    return None


def _digest(file: Any) -> str:
    digest = hashlib.sha256()
    for block in cancellable(blocks_of(file)):
        digest.update(block)
    return digest.hexdigest()


def _shown(path: str) -> str:
    """A name with a newline or a control character is quoted, so that it reads as one name."""
    return (path if path.isprintable() else repr(path))[:400]
