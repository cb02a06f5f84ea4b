"""One line on a sound or a video."""

import contextlib
import io
import wave
from typing import BinaryIO

from .phrases import counted

_FORMAT_NAMES = {"audio/mpeg": "MP3", "video/quicktime": "QuickTime"}
_HEADER_BYTES = 2**16


def summarize(file: BinaryIO, mime: str, size: int) -> str:
    kind, _, subtype = mime.partition("/")
    name = f"{_FORMAT_NAMES.get(mime) or subtype.removeprefix('x-').upper()} {kind}"
    # Only the header is read, or a file of a million empty chunks would be searched to its end.
    header = io.BytesIO(file.read(_HEADER_BYTES))
    with contextlib.suppress(wave.Error, EOFError), wave.open(header) as sound:
        rate, channels = sound.getframerate(), sound.getnchannels()
        length = f"{sound.getnframes() / rate:,.2f} s"
        return f"{name}, {length}, {rate:,} Hz, {counted(channels, 'channel')}"
    return f"{name}, {size:,} bytes"
