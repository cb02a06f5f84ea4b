"""The files that one run saved figures to, and copies of those that nobody would see otherwise."""

from __future__ import annotations

import contextlib
import hashlib
import os
from typing import NamedTuple

from .pictures import Picture
from .protocol import FIGURE_COPIES

_MAX_FILES = 200
_MAX_IMAGE_BYTES = 10 * 2**20
_MAX_COPIES = 4  # as many images as an MCP reply has
_MAX_NAME_CHARS = 60
_IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class _SavedFile(NamedTuple):
    name: str
    """The path as the code gave it."""
    picture: Picture
    sha256: str | None
    """None unless it is an image that a model can look at."""


class SavedFigures:
    """Remembers what each `savefig` of one run wrote."""

    def __init__(self) -> None:
        self._files: dict[str, _SavedFile] = {}
        """By real path."""
        self._copy_summaries: dict[str, str] = {}
        self._displayed: set[str] = set()

    @property
    def is_full(self) -> bool:
        return len(self._files) >= _MAX_FILES

    def add(self, name: str, picture: Picture) -> None:
        path = os.path.realpath(name)
        image = _read_image(path)
        if image:
            picture.add_image(image)
        self._files[path] = _SavedFile(name, picture, picture.hashes[-1] if image else None)

    def note_display(self, image: bytes) -> None:
        if self._files:
            self._displayed.add(hashlib.sha256(image).hexdigest())

    def summaries(self) -> dict[str, str]:
        of_files = {path: file.picture.summary for path, file in self._files.items()}
        return {**of_files, **self._copy_summaries}

    def copy_unseen(self, output_dir: str) -> None:
        """Copy images into the output folder, if their figures are neither there nor displayed.

        A copy keeps its hash when a later run overwrites the original.
        """
        if not self._files:
            return
        folder = os.path.join(os.path.realpath(output_dir), FIGURE_COPIES)
        self._adopt_copies(os.path.dirname(folder))
        unseen = self._unseen(os.path.dirname(folder))
        for index, (path, file) in enumerate(unseen[:_MAX_COPIES]):
            image = _read_image(path)
            if not image or hashlib.sha256(image).hexdigest() != file.sha256:
                continue  # the code has replaced it
            copy = os.path.join(folder, os.path.basename(path))
            if os.path.lexists(copy):
                copy = os.path.join(folder, f"{index + 1}-{os.path.basename(path)}")
            name = file.name if len(file.name) <= _MAX_NAME_CHARS else os.path.basename(path)
            note = f"copy of {name}"
            if index == _MAX_COPIES - 1 and len(unseen) > _MAX_COPIES:
                note += ", and later ones are not copied"
            with contextlib.suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                with open(copy, "xb") as target:
                    target.write(image)
                self._copy_summaries[copy] = f"{note}; {file.picture.summary}"

    def _adopt_copies(self, output_dir: str) -> None:
        """Code may have copied a saved figure to the output folder itself."""
        by_hash = {file.sha256: file for file in self._files.values()}
        with contextlib.suppress(OSError):
            for name in os.listdir(output_dir)[:_MAX_FILES]:
                path = os.path.join(output_dir, name)
                image = None if path in self._files else _read_image(path)
                if image and (original := by_hash.get(hashlib.sha256(image).hexdigest())):
                    self._files[path] = original

    def _unseen(self, output_dir: str) -> list[tuple[str, _SavedFile]]:
        """One file for each picture of which the run's reply would have no image."""
        images = {path: file for path, file in self._files.items() if file.sha256}
        seen = {
            file.picture
            for path, file in images.items()
            if path.startswith(output_dir + os.sep)
            or file.picture.was_shown
            or file.sha256 in self._displayed
        }
        unseen = []
        for path, file in images.items():
            if file.picture not in seen and os.path.exists(path):
                seen.add(file.picture)
                unseen.append((path, file))
        return unseen


def _read_image(path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        is_image = path.lower().endswith(_IMAGE_EXTENSIONS) and os.path.isfile(path)
        if is_image and os.path.getsize(path) <= _MAX_IMAGE_BYTES:
            with open(path, "rb") as file:
                return file.read()
    return None
