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

_KEY_PREFIX = "ed25519:"
# Only one server holds a record, but two of its threads may both find that it has no key yet.
_CREATE_LOCK = threading.Lock()


class SigningKey:
    """A record's private key, which is created when it is first needed.

    It is kept in the record's folder, which confined code cannot reach.
    """

    def __init__(self, folder: Path) -> None:
        path = folder / "signing-key.pem"
        try:
            with _CREATE_LOCK:
                if not path.exists():
                    _create_key_file(path)
            private = serialization.load_pem_private_key(path.read_bytes(), None)
            if not isinstance(private, Ed25519PrivateKey):
                raise ValueError("it is not an Ed25519 key")
        except (OSError, ValueError, TypeError) as error:
            raise StorageUnavailable(
                f"The signing key {path} cannot be used: {error}.",
                "The owner should restore it, or remove it to have a new one made.",
            ) from error
        self._private = private
        public_bytes = private.public_key().public_bytes_raw()
        self.public = _KEY_PREFIX + base64.b64encode(public_bytes).decode()
        self._save_as_trusted()

    def sign(self, message: bytes) -> str:
        return base64.b64encode(self._private.sign(message)).decode()

    def _save_as_trusted(self) -> None:
        """A record can be anywhere, so its public key is saved where `verify` looks for it."""
        fingerprint = hashlib.sha256(self.public.encode()).hexdigest()[:16]
        path = _trusted_keys_folder() / f"{fingerprint}.pub"
        with contextlib.suppress(OSError):  # signing does not depend on it
            if not path.exists() or not path.stat().st_size:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(self.public + "\n")


def _create_key_file(path: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    draft = path.with_suffix(".draft")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(pem)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _trusted_keys_folder() -> Path:
    return data_dir() / "keys"


def own_keys() -> set[str]:
    """The public keys of this user's records."""
    paths = _trusted_keys_folder().glob("*.pub")
    return {path.read_text(errors="replace").strip() for path in paths}


def public_key(text: str) -> Ed25519PublicKey:
    """Parse a public key, or raise `ValueError`."""
    if not text.startswith(_KEY_PREFIX):
        raise ValueError(f"a key starts with {_KEY_PREFIX}")
    return Ed25519PublicKey.from_public_bytes(_decode_base64(text.removeprefix(_KEY_PREFIX)))


def is_valid_signature(message: bytes, signature: str, key: str) -> bool:
    try:
        public_key(key).verify(_decode_base64(signature), message)
    except (InvalidSignature, ValueError):
        return False
    return True


def _decode_base64(text: str) -> bytes:
    data = base64.b64decode(text)
    # Several texts decode to the same bytes. Accepting only one makes every edit detectable.
    if base64.b64encode(data).decode() != text:
        raise ValueError("it is not plain base64")
    return data
