"""Finds a run's attachments that show the same picture, so that a model gets it once."""

import contextlib
import hashlib
import warnings
from collections.abc import Iterator, Sequence

from PIL import Image

from ... import workers
from ...errors import ExecAgentError
from ...models import Attachment
from ...outputs.summaries import RASTER
from ...record.records import RunRecord
from ...workspace.folder import Folder

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_MAX_DECODED_IMAGES = 16
_MAX_DECODED_PIXELS = 16_000_000


async def mark_same_images(workspace: Folder, record: RunRecord, same_figure: object) -> None:
    """Set `same_as` on the run's attachments. `same_figure` is the kernel's `same_images`."""
    images = [found for found in record.attachments if found.mime in RASTER]
    if len(images) < 2:
        return
    file_paths = {file.path for file in record.files}
    displays = [image for image in images if image.path not in file_paths]
    files = [image for image in images if image.path in file_paths]
    repeats = await workers.RUN_OUTPUTS.run(_find_repeats, workspace, displays, files, same_figure)
    for image in images:
        image.same_as = repeats.get(image.path)


def _find_repeats(
    workspace: Folder,
    displays: Sequence[Attachment],
    files: Sequence[Attachment],
    same_figure: object,
) -> dict[str, str]:
    """For each image that repeats an earlier one, its path and the earlier one's. It blocks."""
    # A figure's display and its file differ in margins and resolution, so only the kernel knows.
    repeats: dict[str, str] = {}
    for hashes in same_figure if isinstance(same_figure, list) else []:
        if isinstance(hashes, list):
            paths = [found.path for found in (*displays, *files) if found.sha256 in hashes]
            for path in paths[1:]:
                repeats[path] = paths[0]

    # Code also saves an image of another library, and displays it or its file.
    files = [file for file in files if file.path not in repeats]
    if displays and files and len(displays) + len(files) <= _MAX_DECODED_IMAGES:
        paths_by_size: dict[tuple[int, int] | None, list[str]] = {}
        for display in displays:
            paths_by_size.setdefault(_size(workspace, display.path), []).append(display.path)
        for file in files:
            size = _size(workspace, file.path)
            if size and size in paths_by_size and (pixels := _pixel_hash(workspace, file.path)):
                for path in paths_by_size[size]:
                    if _pixel_hash(workspace, path) == pixels:
                        repeats[file.path] = repeats.get(path, path)
                        break
    return repeats


def _size(workspace: Folder, path: str) -> tuple[int, int] | None:
    with _reading_an_image(), workspace.open(path) as file:
        return Image.open(file, formats=_FORMATS).size
    return None


def _pixel_hash(workspace: Folder, path: str) -> bytes | None:
    workers.check_cancelled()
    with _reading_an_image(), workspace.open(path) as file:
        image = Image.open(file, formats=_FORMATS)
        if image.width * image.height <= _MAX_DECODED_PIXELS:
            return hashlib.sha256(image.convert("RGBA").tobytes()).digest()
    return None


@contextlib.contextmanager
def _reading_an_image() -> Iterator[None]:
    """A file that is gone or broken repeats nothing."""
    unusable = (ExecAgentError, OSError, ValueError, SyntaxError, Image.DecompressionBombError)
    with contextlib.suppress(*unusable), warnings.catch_warnings(action="ignore"):
        yield
