"""Checks each format of export against its seal. Nothing in the file is taken on trust."""

import hashlib
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Collection, Iterable
from typing import IO, Any

from ...errors import ExecAgentError
from ...models import Problem, Verification
from ...models.audit import ProblemKind
from ...outputs.bounds import one_line
from ...record import digests, seals
from ...record.cells import Node
from ...record.integrity import Gap
from ...record.ipynb import notebook_head
from ...record.metadata import FORMAT_VERSION
from ...workers import cancellable, check_cancelled
from ...workspace.folder import Folder
from .. import zip_layout
from .manifest import find_first_change

AttachmentFolders = Callable[[Node], Iterable[Folder]]
"""Takes a session's signed metadata, and gives the folders that may hold its attachments."""

_SNIFF_BYTES = 20
_BLOCK_BYTES = 2**18
_MAX_MESSAGE_LENGTH = 500
_MAX_PATH_LENGTH = 400
_SEAL_PATTERN = seals.SEAL_PREFIX + b"(.*)"
_SEAL_COMMENT = re.compile(
    b"%s\n|%s\n" % (seals.SCRIPT_COMMENT % _SEAL_PATTERN, seals.HTML_COMMENT % _SEAL_PATTERN)
)


class CheckFailed(Exception):
    """A problem after which nothing more in the file can be checked."""

    def __init__(self, kind: ProblemKind, message: str) -> None:
        self.problem = Problem(kind=kind, message=one_line(message, _MAX_MESSAGE_LENGTH))


class ExportChecker:
    """Checks one file, and collects what it finds.

    `check` raises `CheckFailed`, or the parser's own error if the file is malformed. What was
    collected before that still holds.
    """

    def __init__(self, trusted_keys: Collection[str], folders: AttachmentFolders) -> None:
        self.result = Verification()
        self.missing_attachments: list[str] = []
        self.gaps: dict[tuple[str, Gap], None] = {}
        """An ordered set of the gaps that the file declares. A zip declares each one twice."""
        self._trusted_keys = trusted_keys
        self._folders = folders

    def check(self, file: IO[bytes]) -> None:
        """Tell the format from the first bytes, and check the file accordingly."""
        start = file.read(_SNIFF_BYTES)
        file.seek(0)
        if start.startswith(b"PK"):
            self._check_zip(file)
            return
        if start.startswith((b"#", b"<")):  # a script or an HTML page
            self._check_text(file.read())
            return
        if start.startswith(b'{"type"'):
            session, runs = self._check_audit_lines(file)
        else:
            session, runs = self._check_notebook(file)
        # A stranger's file must not choose which of our files are read.
        folders = list(self._folders(session)) if self.result.key in self._trusted_keys else []
        self._check_runs(runs, lambda path: _attachment_sha256(folders, path))

    def _check_notebook(self, file: IO[bytes]) -> tuple[Node, list[Node]]:
        """Returns the metadata of the session, and of each run before the first changed cell."""
        notebook = json.load(file)
        session = notebook["metadata"].get("exec_agent", {})
        cells = notebook["cells"]
        if self._check_seal(session.get("seal"), "notebook") != notebook_head(session):
            raise CheckFailed("edited", "The session's metadata or its list of cells was edited.")
        self.result.session_id = one_line(session["session_id"])
        if problem := find_first_change(cells, session["cells"], self.result.notes):
            self.result.problems.insert(0, problem)
            cells = cells[: (problem.cell or 1) - 1]
        runs = [cell["metadata"].get("exec_agent") for cell in cells]
        return session, [run for run in runs if run]

    def _check_audit_lines(self, file: IO[bytes]) -> tuple[Node, list[Node]]:
        """Returns the session's line, and each run's."""
        # The seal covers each line's JSON value, so blank lines and line endings do not matter.
        lines = (line for chunk in file for line in chunk.splitlines() if line.strip())
        *entries, last = map(json.loads, lines)
        if last.keys() != {"type", "seal"} or last["type"] != "seal":
            raise CheckFailed(
                "removed", "The last line is not a seal: the end is cut off or edited."
            )
        signed_head = self._check_seal(last["seal"], "lines")
        head = digests.CHAIN_START
        for number, entry in enumerate(entries, start=1):
            declared_head = entry.pop("hash", None)
            head = digests.extend_chain(head, digests.json_digest(entry))
            if declared_head != head:
                raise CheckFailed("edited", f"Line {number} was edited, or is not in its place.")
        if head != signed_head:
            raise CheckFailed("edited", "Some lines were changed or removed after signing.")
        return entries[0], [entry for entry in entries if entry["type"] == "run"]

    def _check_text(self, data: bytes) -> bytes:
        """Check text whose last line is a seal. Returns the text before that line."""
        last_line_start = data.rfind(b"\n", 0, -1) + 1
        text = data[:last_line_start]
        last_line = data[last_line_start:]
        if last_line.endswith(b"\r\n") and seals.SEAL_PREFIX in last_line:
            raise CheckFailed(
                "edited", "The file's line endings were changed to CRLF after signing."
            )
        comment = _SEAL_COMMENT.fullmatch(last_line)
        seal_json = (comment[1] or comment[2]) if comment else None
        seal = json.loads(seal_json) if seal_json else None
        is_text_intact = self._check_seal(seal, "text") == hashlib.sha256(text).hexdigest()
        # The signature covers the seal's value, so its spelling in the file is checked apart.
        if not is_text_intact or seal_json != digests.canonical_json(seal):
            raise CheckFailed("edited", "The file was edited after it was signed.")
        return text

    def _check_zip(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as archive:
            sums_text = self._check_text(archive.read(zip_layout.SUMS_FILE))
            sums = zip_layout.parse_sums(sums_text.decode())
            _check_members(archive, sums)
            with archive.open(zip_layout.AUDIT_LINES_FILE) as lines:
                _, runs = self._check_audit_lines(lines)
        self._check_runs(runs, lambda path: sums.get(zip_layout.attachment_name(path)))

    def _check_seal(self, seal: Any, document: seals.DocumentKind) -> str:
        """Check a seal's signature and key. Returns the hash that it signs."""
        if not seal:
            raise CheckFailed(
                "unsigned", "The file has no seal: it is not an export, or its seal was removed."
            )
        if not seals.is_authentic(seal) or seal["document"] != document:
            raise CheckFailed("bad_signature", "The seal was edited: its signature is not valid.")
        if seal["format"] > FORMAT_VERSION:
            raise CheckFailed(
                "unreadable", "A newer release wrote this. Upgrade jupyter-exec-agent."
            )
        result = self.result
        is_reported = seal["key"] == result.key  # a zip has two seals, with the same key
        if seal["key"] not in self._trusted_keys and not is_reported:
            message = (
                f"It is signed with {seal['key']}, which is not a key that you trust. "
                "Ask its author for their key, and give it with --key."
            )
            result.problems.append(Problem(kind="untrusted_key", message=message))
        result.key = seal["key"]
        result.signed_at = one_line(seal["signed_at"])
        result.session_id = one_line(seal.get("session_id", "")) or None
        for gap in seal.get("gaps", []):
            self._add_gap(gap["run_id"], gap)
        return str(seal["head"])

    def _check_runs(self, runs: list[Node], sha256_of: Callable[[str], str | None]) -> None:
        """Collect what the runs declare to be lost, and check their attachments."""
        self.result.runs = len(runs)
        for run in cancellable(runs):
            for gap in run.get("gaps", []):
                self._add_gap(run["run_id"], gap)
            for notice in run["notices"]:
                if notice["code"] == "record_incomplete":
                    self.result.notes.append(one_line(f"{run['run_id']}: {notice['message']}"))
            for attachment in run["attachments"]:
                self._check_attachment(run, attachment, sha256_of(attachment["path"]))

    def _check_attachment(self, run: Node, attachment: Node, actual_sha256: str | None) -> None:
        result = self.result
        path = attachment["path"]
        if actual_sha256 is None:
            result.attachments_missing += 1
            self.missing_attachments.append(path)
            return
        result.attachments_checked += 1
        if actual_sha256 != attachment["sha256"]:
            message = f"The attachment {printable_path(path)} has changed since its run."
            result.problems.append(
                Problem(
                    kind="attachment_changed",
                    message=one_line(message, _MAX_MESSAGE_LENGTH),
                    run_id=one_line(run["run_id"]),
                )
            )

    def _add_gap(self, run_id: str, declared: Node) -> None:
        self.gaps[run_id, Gap(declared["part"], declared["problem"])] = None


def printable_path(path: str) -> str:
    """A path with a newline or a control character is quoted, so that it reads as one path."""
    printable = path if path.isprintable() else repr(path)
    return printable[:_MAX_PATH_LENGTH]


def _check_members(archive: zipfile.ZipFile, sums: dict[str, str]) -> None:
    """The zip must hold each signed member once, unchanged, and no other file."""
    expected = {zip_layout.SUMS_FILE, *sums}
    for member in archive.infolist():
        name = member.filename
        if name not in expected and not member.is_dir():
            raise CheckFailed("added", f"{name} was added to the zip.")
        expected.discard(name)
        if name in sums:
            with archive.open(member) as content:
                if _sha256(content) != sums[name]:
                    raise CheckFailed("edited", f"{name} was edited.")
    if expected:
        raise CheckFailed("removed", f"{min(expected)} was removed from the zip.")


def _attachment_sha256(folders: list[Folder], path: str) -> str | None:
    """The hash of the first copy that is found, in a workspace or in an unpacked zip."""
    for folder, name in itertools.product(folders, (path, zip_layout.attachment_name(path))):
        try:
            with folder.open(name) as file:
                return _sha256(file)
        except (ExecAgentError, OSError):
            continue
    return None


def _sha256(file: IO[bytes]) -> str:
    file_hash = hashlib.sha256()
    while block := file.read(_BLOCK_BYTES):
        check_cancelled()
        file_hash.update(block)
    return file_hash.hexdigest()
