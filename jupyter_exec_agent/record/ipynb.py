"""Encodes a signed notebook file in pieces, so that it can be streamed, or copied cell by cell.

The notebook's metadata holds a manifest, with the id and digest of each cell, and a seal over it.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from . import digests
from .access import AccessEvent
from .cells import Node
from .metadata import FORMAT_VERSION, session_metadata
from .records import SessionRecord
from .seals import make_seal
from .signing import SigningKey

View = Literal["audit", "clean"]


def encode_notebook(
    key: SigningKey,
    session: SessionRecord,
    view: View,
    cells: Iterable[Node],
    access: Sequence[AccessEvent] = (),
) -> Iterator[bytes]:
    manifest: list[str] = []
    for cell in cells:
        yield encode_next_cell(cell) if manifest else encode_first_cell(cell)
        manifest.append(manifest_line(cell))
    yield b"".join(encode_end(key, session, view, manifest, access))


def encode_first_cell(cell: Node) -> bytes:
    return b'{"cells": [\n' + _encode(cell)


def encode_next_cell(cell: Node) -> bytes:
    return b",\n" + _encode(cell)


def encode_end(
    key: SigningKey,
    session: SessionRecord,
    view: View,
    manifest: Iterable[str],
    access: Sequence[AccessEvent],
) -> Iterator[bytes]:
    """All that follows the last cell: the notebook's metadata, with the manifest and the seal."""
    signed = {"format": FORMAT_VERSION, "view": view, **session_metadata(session)}
    if access:
        signed["access"] = [event.model_dump(mode="json") for event in access]
    yield b'\n],\n"metadata": {'
    if session.kernelspec:
        yield b'"kernelspec": ' + _encode(session.kernelspec) + b", "
    yield b'"exec_agent": ' + _encode(signed).removesuffix(b"}") + b', "cells": ['
    head = notebook_head({**signed, "cells": []})
    for number, line in enumerate(manifest):
        yield (b", " if number else b"") + _encode(line)
        head = digests.extend_chain(head, line)
    yield b'], "seal": ' + _encode(make_seal(key, "notebook", head)) + b"}}"
    yield b',\n"nbformat": 4, "nbformat_minor": 5}\n'


def manifest_line(cell: Node) -> str:
    return f"{cell['id']} {digests.cell_digest(cell)}"


def notebook_head(metadata: Node) -> str:
    """The hash that a notebook's seal signs, given its `exec_agent` metadata."""
    fields = {name: value for name, value in metadata.items() if name not in ("cells", "seal")}
    return digests.chain_head([digests.json_digest(fields), *metadata["cells"]])


def _encode(node: object) -> bytes:
    return json.dumps(node, ensure_ascii=False, allow_nan=False).encode()
