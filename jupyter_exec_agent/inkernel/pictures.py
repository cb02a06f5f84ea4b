"""Tells whether a matplotlib figure has changed since it was last shown or saved."""

from __future__ import annotations

import hashlib
import weakref
from typing import Any

from . import patches


class Picture:
    """One state of a figure, and the images that were made of it."""

    def __init__(self, summary: str) -> None:
        self.summary = summary
        self.was_shown = False
        self.hashes: list[str] = []
        """The SHA-256 of each display and file that the current run made of it."""

    def mark_shown(self) -> None:
        self.was_shown = True

    def add_image(self, data: bytes) -> None:
        self.hashes.append(hashlib.sha256(data).hexdigest())


class PictureTracker:
    """Keeps the latest picture of each figure, until the figure changes.

    Comparing pixels would take a second drawing, so it relies on what matplotlib marks as stale.
    """

    def __init__(self) -> None:
        self._latest: weakref.WeakKeyDictionary[Any, tuple[Picture, list[int]]] = (
            weakref.WeakKeyDictionary()
        )
        self._watched: weakref.WeakSet[Any] = weakref.WeakSet()

    def unchanged(self, figure: Any) -> Picture | None:
        """The latest picture of the figure, if it still looks like that."""
        picture, artists = self._latest.get(figure, (None, None))
        return picture if picture and artists == _artist_ids(figure) else None

    def has_image(self, figure: Any) -> bool:
        """Whether the figure was ever shown or saved, in whatever state."""
        return figure in self._watched

    def is_shown(self, figure: Any) -> bool:
        picture = self.unchanged(figure)
        return picture is not None and picture.was_shown

    def record(self, figure: Any, before: Picture | None, summary: str) -> Picture:
        """Call this after making an image. `before` is what `unchanged` returned before that.

        Making an image marks the figure as stale too, which is why it takes two steps.
        """
        picture = before if before and before.summary == summary else Picture(summary)
        self._latest[figure] = (picture, _artist_ids(figure))
        if figure not in self._watched:
            self._watched.add(figure)
            patches.observe_figure_changes(figure, self._forget)
        return picture

    def _forget(self, figure: Any) -> None:
        self._latest.pop(figure, None)


def _artist_ids(figure: Any) -> list[int]:
    """Adding some artists, such as a legend, does not mark a figure as stale."""
    return [id(artist) for parent in (figure, *figure.axes) for artist in parent.get_children()]
