"""The files in which the record keeps a run's large outputs and summaries."""

import zlib
from pathlib import Path


class BlobFolder:
    """One run's folder in the record, and the checksums of its blobs. Its methods block."""

    def __init__(self, path: Path, checksums: dict[str, int]) -> None:
        self._path = path
        self.checksums = checksums
        """Replaced and never changed, because the event loop may be serializing it."""

    def write(self, name: str, data: bytes) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        draft = self._path / f"{name}.draft"
        draft.write_bytes(data)
        draft.replace(self._path / name)
        self.checksums = {**self.checksums, name: zlib.crc32(data)}

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)
        self.checksums = {other: crc for other, crc in self.checksums.items() if other != name}
