"""Images for a model to look at, few and small enough for every client."""

import contextlib
import io
import warnings

from PIL import Image
from pydantic import BaseModel

from .. import models
from ..errors import ExecAgentError
from ..outputs.summaries import RASTER
from ..workspace.folder import Folder

MAX_IMAGES, MAX_PIXELS = 4, 1568
_MAX_BYTES = 750_000


def images_in(reply: BaseModel) -> list[str]:
    if isinstance(reply, models.FileContent):
        return [reply.path] if reply.mime in RASTER else []
    if isinstance(reply, models.Run | models.PythonResult):
        return [attachment.path for attachment in reply.attachments if attachment.mime in RASTER]
    return []


def downsized(workspace: Folder, path: str) -> tuple[bytes, str] | None:
    """The image's bytes and type. None if it is gone, broken or too large to decode."""
    unusable = (ExecAgentError, OSError, ValueError, SyntaxError, Image.DecompressionBombError)
    with (
        contextlib.suppress(*unusable),
        workspace.open(path) as file,
        warnings.catch_warnings(action="ignore"),
    ):
        source = Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP"))
        if source.width * source.height > 60_000_000:
            return None
        source.thumbnail((MAX_PIXELS, MAX_PIXELS))
        # On white: clients put a transparent plot on black, where its labels vanish.
        image = Image.alpha_composite(
            Image.new("RGBA", source.size, "white"), source.convert("RGBA")
        )
        for kind in ("png", "jpeg"):
            encoded = io.BytesIO()
            image.convert("RGB").save(encoded, kind)
            if encoded.tell() <= _MAX_BYTES or kind == "jpeg":
                return encoded.getvalue(), f"image/{kind}"
    return None
