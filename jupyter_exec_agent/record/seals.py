"""Digests, the chain that links them, and the signed statement that ends it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..models.base import now
from ..outputs.bundles import is_json
from .cells import FORMAT, Node
from .signing import SigningKey, is_signed

START = "0" * 64
SEAL_MARK = b"exec-agent seal: "


def canonical(value: Any) -> bytes:
    return json.dumps(_as_javascript(value), sort_keys=True, separators=(",", ":")).encode()


def _as_javascript(value: Any) -> Any:
    """A browser keeps each number as a double, and saves 1.0 as 1."""
    if isinstance(value, dict):
        return {key: _as_javascript(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_javascript(item) for item in value]
    if type(value) in (int, float) and abs(value) < 1e308:
        return int(float(value)) if float(value).is_integer() else value
    return value


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def link(previous: str, entry_digest: str) -> str:
    return hashlib.sha256(f"{previous}{entry_digest}".encode()).hexdigest()


def chain(digests: Iterable[str]) -> str:
    head = START
    for entry_digest in digests:
        head = link(head, entry_digest)
    return head


def cell_digest(cell: Node) -> str:
    """It covers what a cell says, but not how it is folded or how a file splits its lines."""
    content = {**cell, "source": joined(cell["source"])}
    content["metadata"] = cell["metadata"].get("exec_agent")
    if content.get("attachments") == {}:
        del content["attachments"]
    if "outputs" in cell:
        content["outputs"] = joined_outputs(cell["outputs"])
    return digest(content)


def joined(text: Any) -> Any:
    return "".join(text) if isinstance(text, list) else text


def joined_outputs(outputs: list[Node]) -> list[Node]:
    found: list[Node] = []
    for output in map(dict, outputs):
        if "data" in output:
            output["data"] = {
                mime: value if is_json(mime) else joined(value)
                for mime, value in output["data"].items()
            }
        if output["output_type"] == "stream":
            output["text"] = joined(output["text"])
            if found and {**found[-1], "text": ""} == {**output, "text": ""}:  # Lab merges them
                output["text"] = found.pop()["text"] + output["text"]
        found.append(output)
    return found


def seal(key: SigningKey, document: str, head: str, **facts: Any) -> Node:
    """`document` is the kind of file, so that one kind's seal is no good on another."""
    statement = {
        "format": FORMAT,
        "document": document,
        **facts,
        "head": head,
        "signed_at": f"{now():%Y-%m-%dT%H:%M:%SZ}",
        "key": key.public,
    }
    return {**statement, "signature": key.sign(canonical(statement))}


def is_authentic(sealed: Node) -> bool:
    """Whether the key that the seal names has signed it."""
    statement = {name: value for name, value in sealed.items() if name != "signature"}
    return is_signed(canonical(statement), str(sealed["signature"]), str(sealed["key"]))


def with_seal(
    key: SigningKey,
    blocks: Iterable[bytes],
    facts: Callable[[], Node],
    comment: bytes = b"# %s",
) -> Iterator[bytes]:
    """Text that ends in a newline, and after it a comment that seals its bytes.

    `facts` is called once the text has been read, and gives the seal's further fields.
    """
    hashed = hashlib.sha256()
    for block in blocks:
        hashed.update(block)
        yield block
    sealed = seal(key, "text", hashed.hexdigest(), **facts())
    yield comment % (SEAL_MARK + canonical(sealed)) + b"\n"
