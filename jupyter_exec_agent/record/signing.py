"""Ed25519 keys: the one that a record signs with, and those that this user trusts."""

import base64
import contextlib
import hashlib
import os
import threading
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ..errors import StorageUnavailable
from ..settings import data_dir

_PREFIX = "ed25519:"
_CREATING = threading.Lock()  # one server holds a record, but any of its threads may be first


class SigningKey:
    """It is kept in the record's folder, which confined code cannot reach."""

    def __init__(self, folder: Path) -> None:
        path = folder / "signing-key.pem"
        try:
            with _CREATING:
                if not path.exists():
                    _create(path)
            private = serialization.load_pem_private_key(path.read_bytes(), None)
            if not isinstance(private, Ed25519PrivateKey):
                raise ValueError("it is not an Ed25519 key")
        except (OSError, ValueError, TypeError) as error:
            raise StorageUnavailable(
                f"The signing key {path} cannot be used: {error}.",
                "The owner should restore it, or remove it to have a new one made.",
            ) from error
        self._private = private
        self.public = _PREFIX + base64.b64encode(private.public_key().public_bytes_raw()).decode()
        self._trust()

    def sign(self, message: bytes) -> str:
        return base64.b64encode(self._private.sign(message)).decode()

    def _trust(self) -> None:
        """A record can be anywhere, so its public key is noted where `verify` looks."""
        path = keys_folder() / f"{hashlib.sha256(self.public.encode()).hexdigest()[:16]}.pub"
        with contextlib.suppress(OSError):  # signing does not depend on it
            if not path.exists() or not path.stat().st_size:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(self.public + "\n")


def _create(path: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    draft = path.with_suffix(".draft")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(pem)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def keys_folder() -> Path:
    return data_dir() / "keys"


def own_keys() -> set[str]:
    return {path.read_text(errors="replace").strip() for path in keys_folder().glob("*.pub")}


def public_key(text: str) -> Ed25519PublicKey:
    """Raises ValueError unless the text is a key."""
    if not text.startswith(_PREFIX):
        raise ValueError(f"a key starts with {_PREFIX}")
    return Ed25519PublicKey.from_public_bytes(_decode(text.removeprefix(_PREFIX)))


def is_signed(message: bytes, signature: str, key: str) -> bool:
    try:
        public_key(key).verify(_decode(signature), message)
    except (InvalidSignature, ValueError):
        return False
    return True


def _decode(text: str) -> bytes:
    data = base64.b64decode(text)
    if base64.b64encode(data).decode() != text:  # several texts decode to the same bytes
        raise ValueError("it is not plain base64")
    return data
