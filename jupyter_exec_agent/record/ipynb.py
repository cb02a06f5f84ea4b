"""A signed notebook file, in pieces that can be streamed or copied."""

import json
from collections.abc import Iterable, Iterator
from typing import Literal

from . import cells, seals
from .cells import Node
from .integrity import StoredRun
from .records import RunRecord, SessionRecord
from .signing import SigningKey
from .store import Store

View = Literal["audit", "clean"]


def session_runs(store: Store, session_id: str, after: int = 0) -> Iterator[RunRecord]:
    """The runs in the notebook's order, each once, even if one ends meanwhile."""
    waiting = {record.run_id: record for record in store.unfinished_runs(session_id)}
    for record in store.finished_runs(session_id, after):
        waiting.pop(record.run_id, None)
        yield record
    yield from waiting.values()


def stored_cells(store: Store, run: StoredRun) -> list[Node]:
    return cells.run_cells(run, store.code(run.record.run_id))


def document(
    key: SigningKey, session: SessionRecord, view: View, made: Iterable[Node]
) -> Iterator[bytes]:
    manifest: list[str] = []
    for cell in made:
        yield following(cell) if manifest else opening(cell)
        manifest.append(manifest_line(cell))
    yield closing(key, session, view, manifest)


def opening(cell: Node) -> bytes:
    return b'{"cells": [\n' + _encode(cell)


def following(cell: Node) -> bytes:
    return b",\n" + _encode(cell)


def closing(key: SigningKey, session: SessionRecord, view: View, manifest: list[str]) -> bytes:
    ours = {"format": cells.FORMAT, "view": view, **cells.session_facts(session), "cells": manifest}
    metadata: Node = {"kernelspec": session.kernelspec} if session.kernelspec else {}
    metadata["exec_agent"] = {**ours, "seal": seals.seal(key, "notebook", head(ours))}
    return b'\n],\n"metadata": ' + _encode(metadata) + b',\n"nbformat": 4, "nbformat_minor": 5}\n'


def manifest_line(cell: Node) -> str:
    return f"{cell['id']} {seals.cell_digest(cell)}"


def head(ours: Node) -> str:
    """The end of the chain through a notebook's `exec_agent` metadata and its cells."""
    facts = {name: value for name, value in ours.items() if name not in ("cells", "seal")}
    return seals.chain([seals.digest(facts), *ours["cells"]])


def _encode(node: Node) -> bytes:
    return json.dumps(node, ensure_ascii=False, allow_nan=False).encode()
