"""Finds what is drawn on a matplotlib plot: each series' kind, label, size and extent."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import patches
from .chart_axes import Span, number_range
from .chart_boxes import describe_boxes, take_boxes

_FACES_OF_A_BAR = 6
_REFERENCE_LINE = "reference line"
_POLYGONS = {"Polygon": "polygon", "Rectangle": "rectangle", "StepPatch": "steps"}


class Series(NamedTuple):
    """One thing that a reader would name on a plot."""

    text: str
    label: str | None = None
    points: Any = None
    """An array with a row of data coordinates for each point. None if they are not known."""


def find_series(axes: Any) -> list[Series]:
    """Everything that is drawn, even what we can only call a shape."""
    grouped = {id(artist) for group in axes.containers for artist in _members(group)}

    def loose(artists: Any) -> list[Any]:
        return [artist for artist in artists if artist.get_visible() and id(artist) not in grouped]

    found = [_read(_of_container, container, axes) for container in axes.containers]
    boxes, lines = take_boxes(loose(axes.lines))
    if boxes:
        found.append(_read(_of_boxes, boxes, axes))
    found += [_read(_of_line, line, axes) for line in lines]
    found += [_read(_of_collection, collection, axes) for collection in loose(axes.collections)]
    found += [_read(_of_image, image, axes) for image in loose(axes.images)]
    for patch in loose([*axes.patches, *axes.artists]):
        if not (boxes and _is_a("PathPatch", patch)):  # that is the box itself
            found.append(_read(_of_patch, patch, axes))
    found += [Series("table") for _ in axes.tables]
    drawn = [series for series in found if series]
    # A reference line with no label is worth a mention only if it is all that there is.
    return [series for series in drawn if series.label or series.text != _REFERENCE_LINE] or drawn


def ranges(series: list[Series], dimension: int) -> Iterator[Span]:
    """The range of each series along one axis, where it is known."""
    for one in series:
        if one.points is not None and len(points := _finite(one.points)):
            yield float(points[:, dimension].min()), float(points[:, dimension].max())


def of_type(name: str, artists: Any) -> list[Any]:
    return [artist for artist in artists if _is_a(name, artist)]


def _read(reader: Callable[[Any, Any], Series | None], artist: Any, axes: Any) -> Series | None:
    try:
        return reader(artist, axes)
    except Exception:  # another library's artist, or a matplotlib that keeps its data elsewhere
        return Series(type(artist).__name__)


# Bars, error bars and stems


def _members(container: Any) -> list[Any]:
    is_known = type(container).__name__ in ("BarContainer", "ErrorbarContainer", "StemContainer")
    return list(container.get_children()) if is_known else []


def _of_container(container: Any, axes: Any) -> Series | None:
    drawn = [artist for artist in _members(container) if artist.axes and artist.get_visible()]
    if not drawn:
        return None
    kind = type(container).__name__.removesuffix("Container").lower()
    numpy = sys.modules["numpy"]
    points = numpy.concatenate([_points(artist, axes) for artist in drawn])
    if kind == "bar":  # a histogram's label is on its first bar
        corners = points.reshape(len(drawn), -1)
        text = _sized("bars", len(drawn), len(_finite(corners)))
        return Series(text, _label(container) or _label(drawn[0]), points)
    if container[0] is None:  # error bars with no markers
        return Series("error bars", _label(container), points)
    markers = _points(container[0], axes)
    return Series(_sized(kind, len(markers), len(_finite(markers))), _label(container), points)


# Lines


def _of_line(line: Any, axes: Any) -> Series | None:
    if not len(line.get_xydata()) and axes.name != "3d":  # seaborn adds these for its legends
        return None
    if not _is_in_data_coordinates(line, axes):  # such as axvline's, which spans the plot
        return Series(_REFERENCE_LINE, _label(line))
    kind = "line"
    if line.get_linestyle() == "None":
        kind = "points"
    elif line.get_drawstyle() != "default":
        kind = "step line"
    points = _points(line, axes)
    return Series(_sized(kind, len(points), len(_finite(points))), _label(line), points)


def _of_boxes(boxes: Any, axes: Any) -> Series:
    points = [line.get_xydata() for box in boxes for line in box.lines]
    return Series(describe_boxes(boxes, axes), None, sys.modules["numpy"].concatenate(points))


# Collections, images and shapes


def _of_collection(collection: Any, axes: Any) -> Series | None:
    label = _label(collection)
    if _is_a("ContourSet", collection):
        kind = "filled contours" if collection.filled else "contours"
        levels = _value_range(collection.levels)
        return Series(f"{kind} with levels {levels}", label, _data_limits(axes))
    if _is_a("QuadMesh", collection):
        corners = collection.get_coordinates()
        return Series(_grid(collection.get_array()), label, corners.reshape(-1, 2))
    if _is_a("Quiver", collection) or _is_a("Barbs", collection):
        return Series(f"arrows of {len(collection.get_offsets())}", label, collection.get_offsets())

    has_offsets = collection.get_offset_transform().contains_branch(axes.transData)
    count = len(collection.get_paths())
    points = None
    if _is_a("PathCollection", collection) and has_offsets:
        points = _points(collection, axes)
        count = len(points)
        text = _sized("scatter", count, len(_finite(points)))
    elif _is_a("Poly3DCollection", collection):
        points = _points(collection, axes)
        text = f"bars of {count // _FACES_OF_A_BAR}" if _are_boxes(points) else "surface"
        return Series(text, label, points)
    elif _is_a("PolyCollection", collection) and len(collection.get_offsets()) > 1:
        points = _data_limits(axes)
        text = f"hexbin of {len(collection.get_offsets())} cells"
    else:
        if _is_in_data_coordinates(collection, axes) and count:
            points = _points(collection, axes)
        if _is_a("LineCollection", collection):
            text = f"segments of {count}"
        elif _is_a("PolyCollection", collection) and collection.get_array() is None:
            text = "filled area"
        else:
            text = f"shapes of {count}"
    if not count:
        return None
    if collection.get_array() is not None:
        text += f" coloured by {_value_range(collection.get_array())}"
    return Series(text, label, points)


def _are_boxes(points: Any) -> bool:
    """Whether these are the corners of `bar3d`'s faces: each lies at an end of its bar's range."""
    corners_of_a_bar = 4 * _FACES_OF_A_BAR
    if len(points) % corners_of_a_bar:
        return False
    bars = points.reshape(-1, corners_of_a_bar, 3)
    low, high = bars.min(axis=1, keepdims=True), bars.max(axis=1, keepdims=True)
    return bool(((bars == low) | (bars == high)).all())


def _of_image(image: Any, axes: Any) -> Series:
    left, right, bottom, top = image.get_extent()
    corners = sys.modules["numpy"].array([[left, bottom], [right, top]])
    return Series(_grid(image.get_array()), _label(image), corners)


def _grid(values: Any) -> str:
    shape = "x".join(map(str, values.shape[:2]))
    return f"image {shape}, {'in colour' if values.ndim == 3 else _value_range(values)}"


def _of_patch(patch: Any, axes: Any) -> Series | None:
    if _is_a("Rectangle", patch) and not patch.get_width() and not patch.get_height():
        return None  # seaborn adds these for its legends
    if not _is_a("Patch", patch) or not _is_in_data_coordinates(patch, axes):
        return Series("shape", _label(patch))
    for name, kind in _POLYGONS.items():
        if _is_a(name, patch):
            return Series(kind, _label(patch), _points(patch, axes))
    return Series("shape", _label(patch))  # a curve's control points would overstate its extent


# Reading artists


def _points(artist: Any, axes: Any) -> Any:
    """An artist's points, read from itself. `axes.dataLim` misses `set_data` and `remove`."""
    numpy = sys.modules["numpy"]
    if axes.name == "3d":
        return patches.points_in_3d(artist)
    if _is_a("Line2D", artist):
        return artist.get_xydata()
    if _is_a("Rectangle", artist) and not artist.get_angle():
        return artist.get_bbox().get_points()
    if _is_a("Patch", artist):
        return artist.get_patch_transform().transform(artist.get_path().vertices)
    if _is_a("PathCollection", artist):
        return artist.get_offsets()
    outlines = [numpy.empty((0, 2))]
    for path in artist.get_paths():
        # The vertex that closes a polygon is a placeholder.
        is_real = slice(None) if path.codes is None else path.codes != path.CLOSEPOLY
        outlines.append(path.vertices[is_real])
    return numpy.concatenate(outlines)


def _data_limits(axes: Any) -> Any:
    return None if axes.name == "3d" else axes.dataLim.get_points()


def _is_in_data_coordinates(artist: Any, axes: Any) -> bool:
    transform = artist.get_data_transform() if _is_a("Patch", artist) else artist.get_transform()
    return bool(transform.contains_branch(axes.transData))


def _finite(rows: Any) -> Any:
    """The rows that matplotlib draws: those with no NaN, infinite or masked value."""
    numpy = sys.modules["numpy"]
    rows = numpy.ma.filled(numpy.ma.asarray(rows, dtype=float), numpy.nan)
    is_finite = numpy.isfinite(rows)
    return rows if is_finite.all() else rows[is_finite.all(axis=1)]


def _value_range(values: Any) -> str:
    finite = _finite(sys.modules["numpy"].ma.ravel(values)[:, None])
    return number_range((float(finite.min()), float(finite.max()))) if len(finite) else "all NaN"


def _sized(kind: str, count: int, drawn: int) -> str:
    if drawn == count:
        return f"{kind} of {count}"
    return f"{kind} of {count} with {count - drawn if drawn else 'all'} NaN or inf"


def _label(artist: Any) -> str | None:
    """matplotlib's own labels start with an underscore."""
    label = str(artist.get_label() or "_")
    return None if label.startswith("_") else label


def _is_a(name: str, artist: Any) -> bool:
    """By name, since the class's module may not be imported."""
    return any(base.__name__ == name for base in type(artist).__mro__)
