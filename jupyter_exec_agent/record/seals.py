"""Makes and checks seals.

A seal, as the stored formats call it, is a signed JSON statement: "this kind of document had this
hash at this time". The hash is its `head`, which is the end of a hash chain or a hash of text.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from ..models.base import now
from .cells import Node
from .digests import canonical_json
from .metadata import FORMAT_VERSION
from .signing import SigningKey, is_valid_signature

DocumentKind = Literal["notebook", "lines", "text"]

# Sealed text ends with a comment line that holds this prefix and then the seal.
SEAL_PREFIX = b"exec-agent seal: "
SCRIPT_COMMENT = b"# %s"
HTML_COMMENT = b"<!-- %s -->"


def make_seal(key: SigningKey, document: DocumentKind, head: str, **fields: Any) -> Node:
    """The kind of document is signed too, so that a seal cannot be moved to another kind."""
    statement = {
        "format": FORMAT_VERSION,
        "document": document,
        **fields,
        "head": head,
        "signed_at": f"{now():%Y-%m-%dT%H:%M:%SZ}",
        "key": key.public,
    }
    return {**statement, "signature": key.sign(canonical_json(statement))}


def is_authentic(seal: Node) -> bool:
    """Whether the key that the seal names has signed it. That key may still be a stranger's."""
    statement = {name: value for name, value in seal.items() if name != "signature"}
    return is_valid_signature(canonical_json(statement), str(seal["signature"]), str(seal["key"]))


def seal_text(
    key: SigningKey,
    blocks: Iterable[bytes],
    get_fields: Callable[[], Node],
    comment: bytes = SCRIPT_COMMENT,
) -> Iterator[bytes]:
    """Yield text that ends in a newline, and then a comment line that seals its bytes.

    `get_fields` gives further fields for the seal. It is called after the text has been read.
    """
    text_hash = hashlib.sha256()
    for block in blocks:
        text_hash.update(block)
        yield block
    seal = make_seal(key, "text", text_hash.hexdigest(), **get_fields())
    yield comment % (SEAL_PREFIX + canonical_json(seal)) + b"\n"
