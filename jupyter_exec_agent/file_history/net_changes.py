"""Sums up a series of changes: for each path, where it began and where it ended. It is pure."""

from collections.abc import Iterable
from typing import NamedTuple

from ..models import ChangeKind, OtherAuthor
from ..record.file_changes import FileChange, FileVersion, are_alike, most_cautious


class NetChange(NamedTuple):
    """What some runs did to one path, taken together."""

    path: str
    before: FileVersion | None
    after: FileVersion | None
    run_id: str
    """The first that changed it."""
    also_by: OtherAuthor | None
    by_person: bool
    """Whether one of the runs was a person's."""
    has_gap: bool
    """Whether something else changed it between two of them."""

    @property
    def kind(self) -> ChangeKind | None:
        """None for a folder, which is restored with its files but not listed."""
        was_there, is_there = (v is not None and v.kind != "folder" for v in self[1:3])
        if was_there:
            return "modified" if is_there else "deleted"
        return "added" if is_there else None


def net_changes(changes: Iterable[FileChange]) -> list[NetChange]:
    """`changes` are oldest first. The result is by path, with dot files and folders last."""
    by_path: dict[str, NetChange] = {}
    for run_id, path, before, after, also_by, by_person in changes:
        last = by_path.get(path) or NetChange(path, before, before, run_id, None, False, False)
        by_path[path] = last._replace(
            after=after,
            also_by=most_cautious([last.also_by, also_by]),
            by_person=last.by_person or by_person,
            has_gap=last.has_gap or not are_alike(last.after, before),
        )
    changed = (net for net in by_path.values() if not are_alike(net.before, net.after))
    return sorted(changed, key=lambda net: (net.path.count("/."), net.path))
