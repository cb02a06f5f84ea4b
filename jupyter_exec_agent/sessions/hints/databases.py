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
_WAL_VERSIONS = b"\2\2"  # bytes 18 and 19 of the header
_OPENED = re.compile(r"""\b(?:connect|create_engine)\(\s*["']([^"'\n]+)["']\s*[,)]""")
_OPENED_IN_SHELL = re.compile(r"""\bsqlite3(?: -\w+)* ["']?([\w./][^\s"']*)""")
_SCRIPTS = (".py", ".sh", ".r", ".sql")
_MAX_WORDS = 100
_NEW_SESSION = (
    "A file that came to the top of the project after this kernel started is readable only in a "
    "new session."
)


def wal_database(evidence: Evidence) -> str | None:
    """Reading a database in WAL mode needs a -shm file beside it, which code cannot create."""
    if _CANNOT_OPEN not in evidence.errors and _READ_ONLY not in evidence.errors:
        return None
    disk = evidence.context.disk
    for path in _read_only_databases(evidence):
        if disk.head(path, 20)[18:] != _WAL_VERSIONS or disk.exists(Path(f"{path}-shm")):
            continue
        cause = (
            f"{path} is in WAL mode, so even to read it SQLite must create files beside it, "
            "and that folder is read-only."
        )
        if _may_be_unreadable(evidence, path):
            cause += f" {_NEW_SESSION}"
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


def late_database(evidence: Evidence) -> str | None:
    """Landlock grants the files at the top of the project one by one, when the kernel starts."""
    if _CANNOT_OPEN not in evidence.errors:
        return None
    for path in _read_only_databases(evidence):
        if _may_be_unreadable(evidence, path):
            return f"SQLite cannot open {path}, or a file that belongs to it. {_NEW_SESSION}"
    return None


def _may_be_unreadable(evidence: Evidence, path: Path) -> bool:
    context = evidence.context
    return (
        context.uses_landlock and path.parent == context.project and _CANNOT_OPEN in evidence.errors
    )


def read_only_database(evidence: Evidence) -> str | None:
    if _READ_ONLY not in evidence.errors:
        return None
    for path in _read_only_databases(evidence):
        return (
            f"Code can read {path} but not change it. Copy it into the workspace with "
            "shutil.copyfile and change the copy, or the owner can add its folder to write_paths."
        )
    return None


def new_database(evidence: Evidence) -> str | None:
    """SQLite tries to create a database that is missing, so a wrong name ends here too."""
    context = evidence.context
    if _CANNOT_OPEN not in evidence.errors or not (folder := source.working_folder(evidence)):
        return None
    for name in _opened(evidence.code.text):
        path = _path(context, folder, name)
        is_missing = context.disk.is_folder(path.parent) and not context.disk.exists(path)
        if is_missing and context.access(path) == "read":
            return (
                f"{path} does not exist, and code cannot create it in that read-only folder. "
                "Check the name, or create the database in the workspace."
            )
    return None


def _read_only_databases(evidence: Evidence) -> list[Path]:
    """Those of the latest run that names a database: a connection fails only at its first query."""
    context = evidence.context
    folder = source.working_folder(evidence) or context.cwd
    for code in (evidence.code, *evidence.earlier[:5]):
        text = "\n".join([code.text, *_scripts(context, folder, code.text)])
        opened = {name: _path(context, folder, name) for name in _opened(text)}
        if any(_explains_the_error(context, name, path) for name, path in opened.items()):
            return []
        paths = [*opened.values()] or _mentioned(context, folder, text)
        databases = [path for path in paths if _head(context, path, len(_MAGIC)) == _MAGIC]
        if opened or databases:
            is_handled = "immutable=" in text and _CANNOT_OPEN in evidence.errors
            return [] if is_handled else [p for p in databases if context.access(p) == "read"]
    return []


def _explains_the_error(context: Context, name: str, path: Path) -> bool:
    """Whether opening this one would fail, or refuse a write, without any sandbox."""
    if "immutable=" in name or not context.disk.is_folder(path.parent):
        return True
    return context.access(path) == "write" and (
        "mode=ro" in name or context.disk.is_read_only(path)
    )


def _opened(text: str) -> list[str]:
    names = [*_OPENED.findall(text), *_OPENED_IN_SHELL.findall(text)]
    return [name for name in names if ":memory:" not in name][:_MAX_WORDS]


def _mentioned(context: Context, folder: Path, text: str) -> list[Path]:
    """A path that the code puts together may start at its own folder or at the project."""
    return [
        path
        for word in itertools.islice(dict.fromkeys(source.words(text)), _MAX_WORDS)
        for path in (
            _path(context, folder, word),
            _path(context, context.project, word.lstrip("/")),
        )
    ]


def _scripts(context: Context, folder: Path, text: str) -> Iterator[str]:
    names = (word for word in dict.fromkeys(source.words(text)) if word.lower().endswith(_SCRIPTS))
    for name in itertools.islice(names, 3):
        yield _head(context, _path(context, folder, name), 20_000).decode(errors="replace")


def _path(context: Context, folder: Path, name: str) -> Path:
    """`name` is a path, a `file:` URI or a URL of SQLAlchemy's."""
    if url := re.match(r"(?:sqlite(?:\+\w+)?:///(?:file:)?|file:(?://(?=/))?)([^?]*)", name):
        name = unquote(url[1])
    return context.disk.resolve(folder / name)


def _head(context: Context, path: Path, size: int) -> bytes:
    # Only what code can read. Closing our own store's file would also release SQLite's locks on it.
    is_readable = context.disk.exists(path) and context.access(path)
    return context.disk.head(path, size) if is_readable else b""
