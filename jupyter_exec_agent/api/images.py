"""Prepares images for MCP replies, within the limits on count and size that clients have."""

import contextlib
import io
import warnings

from PIL import Image
from pydantic import BaseModel

from .. import models
from ..errors import ExecAgentError
from ..outputs.summaries import RASTER
from ..workspace.folder import Folder

MAX_IMAGES = 4
MAX_TOTAL_BYTES = 700_000
"""As base64 and with the text, they must fit the 1 MiB that the SDK's client takes in one event."""
_MAX_SIDE_PIXELS = 1568
_MAX_SOURCE_PIXELS = 60_000_000
_SHRINK_FACTOR = 0.8


def image_paths(reply: BaseModel) -> list[str]:
    if isinstance(reply, models.FileContent):
        return [reply.path] if reply.mime in RASTER else []
    if isinstance(reply, models.Run | models.PythonResult):
        images = (found for found in reply.attachments if found.mime in RASTER)
        return [image.path for image in images if not image.same_as]
    if isinstance(reply, models.NotebookRuns):  # the latest are the most likely to be wanted
        return [path for run in reversed(reply.runs) for path in image_paths(run)]
    if isinstance(reply, models.NotebookContent):
        files = (output.file for cell in reply.cells for output in cell.outputs or [])
        return [file.path for file in files if file and file.mime in RASTER]
    return []


def downsize(folder: Folder, path: str, max_bytes: int) -> tuple[bytes, str] | None:
    """The image's bytes and type. None if it is gone, broken or too large to decode."""
    unusable = (ExecAgentError, OSError, ValueError, SyntaxError, Image.DecompressionBombError)
    with (
        contextlib.suppress(*unusable),
        folder.open(path) as file,
        warnings.catch_warnings(action="ignore"),
    ):
        source = Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP"))
        if source.width * source.height > _MAX_SOURCE_PIXELS:
            return None
        source.thumbnail((_MAX_SIDE_PIXELS, _MAX_SIDE_PIXELS))
        # Add a white background. Clients show a transparent plot on black, which hides its labels.
        image = Image.alpha_composite(
            Image.new("RGBA", source.size, "white"), source.convert("RGBA")
        )
        png = _encode(image, "png")
        if len(png) <= max_bytes:
            return png, "image/png"
        while len(jpeg := _encode(image, "jpeg")) > max_bytes:
            side = int(max(image.size) * _SHRINK_FACTOR)
            image.thumbnail((side, side))
        return jpeg, "image/jpeg"
    return None


def _encode(image: Image.Image, file_format: str) -> bytes:
    encoded = io.BytesIO()
    image.convert("RGB").save(encoded, file_format)
    return encoded.getvalue()
