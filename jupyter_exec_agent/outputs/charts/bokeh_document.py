"""Reads the JSON of a Bokeh 3 document, which HoloViews and Panel make too."""

import base64
import re
import zlib
from collections.abc import Iterator
from html import unescape
from typing import Any

from .scripts import json_values_after

Json = dict[str, Any]

# Documents come as an object with one entry, whose key is a random id.
_DOCUMENT_START = r'\{"[\w-]{1,64}":(?=\{"version":")'
_DTYPES = {
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "float32": "f",
    "float64": "d",
}
_START_CHARS = 50_000
_MAX_LABEL_CHARS = 1000
_GZIP = b"\x1f\x8b"
# For all of a document's arrays together. A small file can hold a huge compressed one.
_MAX_ARRAY_BYTES = 2**23


def has_document(text: str) -> bool:
    """Whether a notebook's output holds one. There, only a few lines come before it."""
    return re.search(_DOCUMENT_START, text[:_START_CHARS]) is not None


class Document:
    """A document's models. Each is written out once, and elsewhere only its id is."""

    def __init__(self, json: Json) -> None:
        self.json = json
        self.models = {model["id"]: model for model in _models_in(json["roots"])}
        self._array_bytes_left = _MAX_ARRAY_BYTES
        self._columns: dict[Any, Json] = {}  # many renderers may share one source

    def name(self, reference: Any) -> str:
        """A model's class, such as `Line` or `panel.models.markup.HTML`."""
        return str(self._model(reference).get("name", ""))

    def attributes(self, reference: Any) -> Json:
        """Those that differ from their defaults."""
        attributes: Json = self._model(reference).get("attributes", {})
        return attributes

    def columns(self, source: Any) -> Json:
        """The arrays of a data source, by name."""
        key = self._model(source).get("id")
        if key not in self._columns:
            self._columns[key] = dict(self.attributes(source).get("data", {}).get("entries", []))
        return self._columns[key]

    def values(self, array: Any) -> list[Any] | None:
        """None if the array is too large, or of a kind that we cannot read."""
        content = array.get("array") if isinstance(array, dict) else array
        if isinstance(content, list):
            self._array_bytes_left -= len(content)
            return content if self._array_bytes_left > 0 else None
        if not content or array.get("dtype") not in _DTYPES or self._array_bytes_left <= 0:
            return None
        data = base64.b64decode(content["data"])
        if data.startswith(_GZIP):
            data = zlib.decompressobj(wbits=31).decompress(data, self._array_bytes_left)
        self._array_bytes_left -= max(len(data), len(content["data"]))
        kind: Any = _DTYPES[array["dtype"]]
        return list(memoryview(data).cast(kind)) if self._array_bytes_left > 0 else None

    def _model(self, reference: Any) -> Json:
        return self.models.get(reference.get("id"), {}) if isinstance(reference, dict) else {}


def find_documents(text: str) -> Iterator[Document]:
    """The documents in a page or a script."""
    for json, _ in json_values_after(_DOCUMENT_START, text):
        if isinstance(json.get("roots"), list):
            yield Document(json)


def unescaped(text: Any) -> str:
    """Panel escapes the HTML in a document, and a saved page escapes all its text again."""
    return unescape(unescape(text)) if isinstance(text, str) else ""


def label_text(label: Any) -> str:
    """A title or a label. It is empty if the label is a model, such as a formula."""
    return unescaped(label[:_MAX_LABEL_CHARS]) if isinstance(label, str) else ""


def _models_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        if value.get("type") == "object" and "id" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                yield from _models_in(item)
