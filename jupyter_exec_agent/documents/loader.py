"""Opens a notebook through Jupyter's contents manager, if the session's code could read it.

The manager follows symlinks, and code can swap one in after the policy was checked. So each file is
also read in the safe way, and only what agrees with that reaches the agent.
"""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

from jupyter_core.utils import ensure_async

from ..errors import InvalidArgument, NotebookUnreadable, NotFound, OutsideSandbox, TooLarge
from ..outputs.bounds import one_line
from ..sandbox.file_access import FileAccess
from ..sandbox.filesystem import real_path
from ..settings import MiB
from ..workers import FILES
from . import ipynb
from .cells import Cell, have_same_source
from .jupyter import Jupyter
from .notebook import Notebook, NotebookPath, StoredFile
from .text_formats import TextNotebook, paired_files

MAX_NOTEBOOK_BYTES = 128 * MiB
_MAX_READS = 3
_HTTP_NOT_FOUND = 404
_NOT_A_PLAIN_FILE = "Its contents manager does not keep it as a plain file."
_OLD_FORMAT = "It is in a format before 4. Once the person saves it in Jupyter, it can be changed."


class NotebookLoader:
    """Reads what is stored. `NotebookReader` adds what is on the screen."""

    def __init__(self, jupyter: Jupyter, root: Path) -> None:
        self._jupyter = jupyter
        self._root = root

    def locate(self, given: str) -> NotebookPath:
        """It checks only that the path is one of Jupyter's. It blocks."""
        is_in_root = Path(given).is_relative_to(self._root)
        name = os.path.relpath(given, self._root) if is_in_root else given.lstrip("/")
        name = os.path.normpath(name)
        if not name.isprintable():
            raise InvalidArgument(f"path: {one_line(given)!r} is not a valid path.", "Check it.")
        # Jupyter's own paths may begin with a slash.
        is_elsewhere = os.path.isabs(given) and not os.path.exists((self._root / name).parent)
        if name.partition("/")[0] == ".." or (is_elsewhere and not is_in_root):
            raise OutsideSandbox(
                f"{given!r} is outside the project, where Jupyter opens no notebook.",
                "Give a path from Jupyter's root_dir.",
            )
        return NotebookPath(name, real_path(self._root / name))

    def files_of(self, path: NotebookPath) -> list[Path]:
        """Jupytext knows of a pair once either file has been opened."""
        names = [name for name, _ in self._pair_of(path)]
        return [real_path(self._root / name) for name in names] or [path.real]

    async def versions_of(self, path: NotebookPath) -> dict[Path, str]:
        """Jupyter's hash of each of its files that exists."""
        versions = {}
        for name, _ in self._pair_of(path) or [(path.name, None)]:
            with contextlib.suppress(Exception):  # as in `_get`
                getting = self._jupyter.contents.get(name, content=False, require_hash=True)
                versions[real_path(self._root / name)] = str((await ensure_async(getting))["hash"])
        return versions

    async def load(self, path: NotebookPath, access: FileAccess | None) -> Notebook:
        """Without `access` it is for the person, whom the policy does not bind."""
        async with self._jupyter.save_gate.reading():
            return await self._load(path, access)

    async def _load(self, path: NotebookPath, access: FileAccess | None) -> Notebook:
        for _ in range(_MAX_READS):
            content = await FILES.run(self._read, path.name, access)
            try:
                model = await self._get(path, content)
            except NotebookUnreadable:
                if await FILES.run(self._read, path.name, access) == content:
                    raise
                continue  # another program was saving it
            if content is None:
                return await FILES.run(_from_model, path, model, None)
            pair = self._pair_of(path)
            if pair or not path.name.endswith(".ipynb"):
                files = pair or [(path.name, None)]
                config = await ensure_async(self._jupyter.contents.get_config(path.name))
                return await FILES.run(self._from_text, path, files, config, access)
            if await FILES.run(_is_model_of, model, content):
                return await FILES.run(_from_model, path, model, content)
        raise NotebookUnreadable(f"{path.name} kept changing while it was read.", "Call again.")

    def _pair_of(self, path: NotebookPath) -> list[tuple[str, str | None]]:
        pairing = getattr(self._jupyter.contents, "paired_notebooks", {}).get(path.name)
        return [*paired_files(path.name, pairing)] if pairing else []

    def _read(self, name: str, access: FileAccess | None) -> bytes | None:
        """None if there is no such file, which a contents manager on a database may still have."""
        if access:
            folder, inside = access.locate(name)
        if not os.path.lexists(self._root / name):
            return None
        if (self._root / name).is_dir():
            raise InvalidArgument(f"path: {name!r} is a folder.", "Name a notebook in it.")
        with folder.open(inside) if access else (self._root / name).open("rb") as file:
            content = file.read(MAX_NOTEBOOK_BYTES + 1)
        if len(content) > MAX_NOTEBOOK_BYTES:
            raise TooLarge(
                f"{name} is over {MAX_NOTEBOOK_BYTES // MiB} MiB, the most that these tools take.",
                "Ask the person to clear its outputs, or read it from code.",
            )
        return content

    async def _get(self, path: NotebookPath, content: bytes | None) -> dict[str, Any]:
        contents = self._jupyter.contents
        if content is None and self._jupyter.keeps_files:
            raise _no_such_notebook(path)
        if content is not None and not path.name.endswith(".ipynb"):
            await self._check_is_text_notebook(path)
        try:
            getting = contents.get(path.name, content=True, type="notebook", require_hash=True)
            model: dict[str, Any] = await ensure_async(getting)
        except Exception as error:  # a manager raises whatever its parser does
            if getattr(error, "status_code", None) == _HTTP_NOT_FOUND:
                raise _no_such_notebook(path) from None
            raise _unreadable(path, await FILES.run(_cause, path, content, error)) from None
        return model

    async def _check_is_text_notebook(self, path: NotebookPath) -> None:
        contents = self._jupyter.contents
        if not hasattr(contents, "all_nb_extensions"):
            raise _unreadable(path, "it is not an .ipynb file, and Jupytext is not installed")
        config = await ensure_async(contents.get_config(path.name))
        if os.path.splitext(path.name)[1] not in contents.all_nb_extensions(config):
            raise _unreadable(path, "neither Jupyter nor Jupytext takes it for a notebook")

    def _from_text(
        self,
        path: NotebookPath,
        named: list[tuple[str, str | None]],
        config: Any,
        access: FileAccess | None,
    ) -> Notebook:
        """The manager has accepted it. It read the other file of a pair without our policy."""
        files: list[StoredFile] = []
        paired = None
        try:
            for name, format_name in named:
                content = self._read(name, access)
                real = real_path(self._root / name)
                if content is not None and name.endswith(".ipynb"):
                    paired = ipynb.parse(content)
                    files.insert(0, StoredFile(real, content))
                elif content is not None:
                    text_format = TextNotebook(name, content, config, format_name)
                    files.append(StoredFile(real, content, text_format))
            texts = sorted(files, key=lambda file: file.path.stat().st_mtime)
            newest = next((file.text_format for file in texts[::-1] if file.text_format), None)
            cells = newest.cells(paired) if newest else ipynb.cells_of(paired or {})
        except ValueError as error:
            raise _unreadable(path, one_line(str(error))) from None
        metadata = (paired or {}).get("metadata") or (newest.metadata if newest else {})
        return Notebook(path, cells, metadata, _has_ids(paired or {}), files)


def _is_model_of(model: dict[str, Any], content: bytes) -> bool:
    digest = hashlib.new(model.get("hash_algorithm") or "sha256", content).hexdigest()
    return model.get("hash") in (digest, None)


def _from_model(path: NotebookPath, model: dict[str, Any], content: bytes | None) -> Notebook:
    """The manager makes up the ids that a file lacks, and they would differ at the next reading."""
    try:
        cells = ipynb.cells_of(model["content"])
    except ipynb.Damaged as error:
        raise _unreadable(path, str(error)) from None
    metadata = dict(model["content"].get("metadata", {}))
    try:
        stored = ipynb.parse(content or b"")
    except ipynb.Damaged:
        return Notebook(path, cells, metadata, why_read_only=_NOT_A_PLAIN_FILE)
    if stored["nbformat"] < 4:
        return Notebook(path, without_ids(cells), metadata, why_read_only=_OLD_FORMAT)
    own = ipynb.cells_of(stored)
    if len(own) != len(cells) or not all(map(have_same_source, own, cells)):
        return Notebook(path, cells, metadata, why_read_only=_NOT_A_PLAIN_FILE)
    return Notebook(path, own, metadata, _has_ids(stored), [StoredFile(path.real, content)])


def without_ids(cells: list[Cell]) -> list[Cell]:
    return [{key: value for key, value in cell.items() if key != "id"} for cell in cells]


def _has_ids(stored: dict[str, Any]) -> bool:
    minor = stored.get("nbformat_minor")
    return isinstance(minor, int) and minor >= 5


def _cause(path: NotebookPath, content: bytes | None, error: Exception) -> str:
    try:
        if content is not None and path.name.endswith(".ipynb"):
            ipynb.parse(content)
    except ipynb.Damaged as damage:
        return str(damage)
    if isinstance(error, UnicodeEncodeError):
        return "it has half of a surrogate pair, such as \\ud83d, which is no character"
    message = str(getattr(error, "log_message", None) or type(error).__name__).partition("\n")[0]
    # That message quotes the start of whichever file the manager read.
    is_quoting = "Unreadable Notebook" in message
    return "Jupyter's reader refuses it" if is_quoting else one_line(message, 400).rstrip(".")


def _unreadable(path: NotebookPath, cause: str) -> NotebookUnreadable:
    return NotebookUnreadable(
        f"{path.name} cannot be opened as a notebook: {cause}.",
        'read_file shows its text, with root="project".',
    )


def _no_such_notebook(path: NotebookPath) -> NotFound:
    return NotFound(
        f"Jupyter has no notebook {path.name!r}.",
        'Paths are from the project\'s top: glob_files(pattern="**/*.ipynb", root="project").',
    )
