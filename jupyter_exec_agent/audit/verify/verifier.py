"""The entry point for verifying: says whether an export is what was signed, in a bounded report."""

import itertools
import zipfile
import zlib
from collections.abc import Collection
from typing import IO

from ...models import Problem, Verification
from ...outputs.bounds import one_line
from ...record.integrity import Gap, load_run
from ...record.store import Store
from ...workers import cancellable
from .checker import AttachmentFolders, CheckFailed, ExportChecker, printable_path

_MAX_LISTED = 20
_MAX_ERROR_LENGTH = 300
_JSON_ERRORS = (ValueError, KeyError, IndexError, TypeError, AttributeError, RecursionError)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


def verify(
    file: IO[bytes], trusted_keys: Collection[str], folders: AttachmentFolders = lambda _: ()
) -> Verification:
    """Check an export of any format. It needs no server and no record, only the file."""
    checker = ExportChecker(trusted_keys, folders)
    result = checker.result
    try:
        checker.check(file)
    except CheckFailed as failure:
        result.problems.append(failure.problem)
    except (*_JSON_ERRORS, *_ZIP_ERRORS) as error:
        message = f"The file is damaged, or is not an export: {type(error).__name__}: {error}"
        message = one_line(message, _MAX_ERROR_LENGTH)
        result.problems.append(Problem(kind="unreadable", message=message))
    result.problems += [_gap_problem(run_id, gap) for run_id, gap in checker.gaps]
    result.verified = not result.problems
    result.problems = result.problems[:_MAX_LISTED]
    result.notes = result.notes[:_MAX_LISTED]
    if result.attachments_missing and result.key not in trusted_keys:
        result.notes.append("Attachments are looked for on disk only if the key is trusted.")
    elif result.attachments_missing:
        result.notes.append(f"{result.attachments_missing} attachment(s) were not found to check.")
        for path in checker.missing_attachments[:_MAX_LISTED]:
            result.notes.append(f"Not found: {printable_path(path)}")
    return result


def note_later_gaps(result: Verification, store: Store, session_id: str) -> None:
    """Add a note for each output that the record has lost since the verified file was signed.

    These are notes and not problems, because the file itself is intact.
    """
    gaps = (
        _gap_problem(record.run_id, gap)
        for record in cancellable(store.runs_in_notebook_order(session_id))
        for gap in load_run(store, record).gaps
    )
    new_gaps = (gap for gap in gaps if gap not in result.problems)
    for gap in itertools.islice(new_gaps, _MAX_LISTED):
        result.notes.append(f"{gap.message} A new export will be incomplete.")


def _gap_problem(run_id: str, gap: Gap) -> Problem:
    message = one_line(gap.describe(run_id))
    return Problem(kind="incomplete", message=message, run_id=one_line(run_id))
