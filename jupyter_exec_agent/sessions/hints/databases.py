"""Rules for SQLite databases in folders that confined code can only read.

SQLite's errors name no file, so the database is looked for in the code.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from . import source
from .evidence import Context, Evidence

_CANNOT_OPEN = "unable to open database file"
_READ_ONLY = "attempt to write a readonly database"
_MAGIC = b"SQLite format 3\0"
# The header's read and write versions, which are both 2 in WAL mode.
_VERSION_BYTES = slice(18, 20)
_WAL_VERSIONS = b"\2\2"
_OPENED = re.compile(r"""\b(?:connect|create_engine)\(\s*["']([^"'\n]+)["']\s*[,)]""")
_OPENED_IN_SHELL = re.compile(r"""\bsqlite3(?: -\w+)* ["']?([\w./][^\s"']*)""")
_SCRIPT_SUFFIXES = (".py", ".sh", ".r", ".sql")
_MAX_NAMES = 100
_MAX_EARLIER_RUNS = 5
_MAX_SCRIPTS = 3
_MAX_SCRIPT_BYTES = 20_000
_NEW_SESSION_ADVICE = (
    "A file that came to the top of the project after this kernel started is readable only in a "
    "new session."
)


def wal_database(evidence: Evidence) -> str | None:
    """Reading a database in WAL mode needs a -shm file beside it, which code cannot create."""
    if _CANNOT_OPEN not in evidence.errors and _READ_ONLY not in evidence.errors:
        return None
    disk = evidence.context.disk
    for path in _read_only_databases(evidence):
        is_wal = disk.head(path, _VERSION_BYTES.stop)[_VERSION_BYTES] == _WAL_VERSIONS
        if not is_wal or disk.exists(Path(f"{path}-shm")):
            continue
        cause = (
            f"{path} is in WAL mode, so even to read it SQLite must create files beside it, "
            "and that folder is read-only."
        )
        if _may_lack_landlock_rule(evidence, path):
            cause += f" {_NEW_SESSION_ADVICE}"
        if disk.head(Path(f"{path}-wal"), 1):
            return (
                f"{cause} Its latest changes are in {path.name}-wal, so copy both files into the "
                "workspace with shutil.copyfile, and open the copy."
            )
        uri = f"file:{quote(str(path), errors='surrogateescape')}?immutable=1"
        return (
            f'{cause} If nothing is writing to it, read it with sqlite3.connect("{uri}", '
            "uri=True). Otherwise, or to change it, copy it into the workspace."
        )
    return None


def database_added_after_start(evidence: Evidence) -> str | None:
    """Landlock grants the files at the top of the project one by one, when the kernel starts."""
    if _CANNOT_OPEN not in evidence.errors:
        return None
    for path in _read_only_databases(evidence):
        if _may_lack_landlock_rule(evidence, path):
            return f"SQLite cannot open {path}, or a file that belongs to it. {_NEW_SESSION_ADVICE}"
    return None


def _may_lack_landlock_rule(evidence: Evidence, path: Path) -> bool:
    context = evidence.context
    return (
        context.grants_only and path.parent == context.project and _CANNOT_OPEN in evidence.errors
    )


def read_only_database(evidence: Evidence) -> str | None:
    """The code writes to a database that it may only read."""
    if _READ_ONLY not in evidence.errors:
        return None
    for path in _read_only_databases(evidence):
        folder = None if path.parent == evidence.context.project else path.parent
        return (
            f"Code can read {path} but not change it. Copy it into the workspace with "
            "shutil.copyfile and change the copy. Changing it in place takes its folder. "
            + evidence.context.remedies.for_path(folder, "write")
        )
    return None


def missing_database(evidence: Evidence) -> str | None:
    """SQLite tries to create a database that is missing, so a misspelt name fails this way too."""
    context = evidence.context
    if _CANNOT_OPEN not in evidence.errors:
        return None
    folder = source.working_folder(evidence)
    if not folder:
        return None
    for name in _opened_names(evidence.code.text):
        path = _resolve(context, folder, name)
        is_missing = context.disk.is_folder(path.parent) and not context.disk.exists(path)
        if is_missing and context.access(path) == "read":
            return (
                f"{path} does not exist, and code cannot create it in that read-only folder. "
                "Check the name, or create the database in the workspace."
            )
    return None


def _read_only_databases(evidence: Evidence) -> list[Path]:
    """The read-only databases of the latest run that names any database.

    That can be an earlier run, because a connection fails only at its first query.
    """
    context = evidence.context
    folder = source.working_folder(evidence) or context.cwd
    for code in (evidence.code, *evidence.earlier_code[:_MAX_EARLIER_RUNS]):
        text = "\n".join([code.text, *_script_texts(context, folder, code.text)])
        opened = {name: _resolve(context, folder, name) for name in _opened_names(text)}
        if any(_fails_without_sandbox(context, name, path) for name, path in opened.items()):
            return []
        paths = [*opened.values()] or _mentioned_paths(context, folder, text)
        databases = [
            path for path in paths if _read_if_allowed(context, path, len(_MAGIC)) == _MAGIC
        ]
        if opened or databases:
            if "immutable=" in text and _CANNOT_OPEN in evidence.errors:
                return []  # the code follows the hint already, so the cause is another
            return [path for path in databases if context.access(path) == "read"]
    return []


def _fails_without_sandbox(context: Context, name: str, path: Path) -> bool:
    """Whether opening this one would fail, or refuse a write, without any sandbox."""
    if "immutable=" in name or not context.disk.is_folder(path.parent):
        return True
    return context.access(path) == "write" and (
        "mode=ro" in name or context.disk.is_read_only(path)
    )


def _opened_names(text: str) -> list[str]:
    names = [*_OPENED.findall(text), *_OPENED_IN_SHELL.findall(text)]
    return [name for name in names if ":memory:" not in name][:_MAX_NAMES]


def _mentioned_paths(context: Context, folder: Path, text: str) -> list[Path]:
    """The files that the code may mean, relative to its own folder or to the project."""
    return [
        path
        for word in itertools.islice(dict.fromkeys(source.possible_paths(text)), _MAX_NAMES)
        for path in (
            _resolve(context, folder, word),
            _resolve(context, context.project, word.lstrip("/")),
        )
    ]


def _script_texts(context: Context, folder: Path, text: str) -> Iterator[str]:
    """The start of each script that the code names, as one of them may open the database."""
    names = (
        word
        for word in dict.fromkeys(source.possible_paths(text))
        if word.lower().endswith(_SCRIPT_SUFFIXES)
    )
    for name in itertools.islice(names, _MAX_SCRIPTS):
        path = _resolve(context, folder, name)
        yield _read_if_allowed(context, path, _MAX_SCRIPT_BYTES).decode(errors="replace")


def _resolve(context: Context, folder: Path, name: str) -> Path:
    """`name` is a path, a `file:` URI or a URL of SQLAlchemy's."""
    if url := re.match(r"(?:sqlite(?:\+\w+)?:///(?:file:)?|file:(?://(?=/))?)([^?]*)", name):
        name = unquote(url[1])
    return context.disk.resolve(folder / name)


def _read_if_allowed(context: Context, path: Path, size: int) -> bytes:
    # Read only what code can read. That also keeps us from opening the server's own store:
    # closing that file would release the locks that SQLite holds on it.
    is_readable = context.disk.exists(path) and context.access(path)
    return context.disk.head(path, size) if is_readable else b""
