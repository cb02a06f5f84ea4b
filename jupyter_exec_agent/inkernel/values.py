"""Results and variables, as small JSON."""

from __future__ import annotations

import ast
import json
import math
import sys
import threading
import types
from typing import Any

from .previews import preview_of
from .protocol import VariableInfo, VariablesAnswer
from .text import shorten, valid_text

_MAX_JSON_DEPTH = 30
_NAME_BYTES = 200
_TYPE_CHARS = 100
_PREVIEW_BYTES = 160
_MAX_DIMENSIONS = 32
_MAX_COLUMNS = 20


class _NotPlain(Exception):
    """The value is not plain data, or is too large."""


def as_json(value: Any, max_bytes: int) -> str | None:
    """The value as JSON text, if it is plain data that fits."""
    room = max_bytes  # counted down, so that the work on a huge value stops early

    def plain(item: Any, depth: int) -> Any:
        nonlocal room
        room -= 1 + (len(item) if isinstance(item, str) else 0)
        if room < 0 or depth > _MAX_JSON_DEPTH:
            raise _NotPlain
        item = _without_numpy(item)
        if isinstance(item, float):
            return item if math.isfinite(item) else str(item)
        if item is None or isinstance(item, (bool, int, str)):
            return item
        if type(item) in (list, tuple):
            return [plain(member, depth + 1) for member in item]
        if isinstance(item, dict):
            pairs = {_key(plain(k, depth + 1)): plain(v, depth + 1) for k, v in item.items()}
            if len(pairs) == len(item):  # else two keys, such as 1 and "1", became one
                return pairs
        raise _NotPlain

    try:
        text = json.dumps(plain(value, 0), ensure_ascii=False)
    except Exception:  # not plain, or a subclass with methods that fail
        return None
    text = valid_text(text)
    return text if len(text.encode()) <= max_bytes else None


def exact_literal(value: Any) -> str | None:
    """The Python literal of a value that has a JSON form, if that form would mislead.

    JSON has no tuples, no NaN and only text as keys. A reply shows a bare string without quotes.
    """
    value = _without_numpy(value)
    if isinstance(value, str):
        # The lines of a longer text stay lines, as it is often a table or a report.
        text = str.__str__(value)
        return f'"""{text}"""' if "\n" in text.strip() else json.dumps(text, ensure_ascii=False)
    is_lossy = False

    def native(item: Any) -> Any:
        nonlocal is_lossy
        item = _without_numpy(item)
        if isinstance(item, dict):
            is_lossy |= not all(isinstance(key, str) for key in item)
            return {native(key): native(member) for key, member in item.items()}
        is_lossy |= type(item) is tuple or (isinstance(item, float) and not math.isfinite(item))
        return type(item)(map(native, item)) if type(item) in (list, tuple) else item

    literal = native(value)
    return repr(literal) if is_lossy else None


def _without_numpy(item: Any) -> Any:
    is_scalar = type(item).__module__ == "numpy" and getattr(item, "shape", None) == ()
    return item.item() if is_scalar else item


def _key(key: Any) -> str:
    if isinstance(key, (list, dict)):
        raise _NotPlain
    return str(key)


def variables(shell: Any) -> VariablesAnswer:
    """Without modules, private names, and the names that IPython defines."""
    hidden = shell.user_ns_hidden
    listed = [
        _variable(name, value)
        for name, value in sorted(shell.user_ns.items(), key=lambda item: str(item[0]))
        if isinstance(name, str)
        and not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
        and not isinstance(value, types.ModuleType)
    ]
    return {"variables": listed}


def _variable(name: str, value: Any) -> VariableInfo:
    info = VariableInfo(
        name=shorten(name, _NAME_BYTES), type=type(value).__name__[:_TYPE_CHARS], preview=""
    )
    try:
        shape = getattr(value, "shape", None)
        if isinstance(shape, tuple):
            info["shape"] = [int(length) for length in shape[:_MAX_DIMENSIONS]]
        elif isinstance(value, (str, bytes, bytearray, list, tuple, dict, set, frozenset)):
            info["shape"] = [len(value)]
        if hasattr(value, "memory_usage") and hasattr(value, "columns"):
            # A data frame's own size and text take time in proportion to its rows.
            info["size"] = int(value.memory_usage().sum())
            preview = "columns: " + ", ".join(map(str, value.columns[:_MAX_COLUMNS]))
        else:
            size = getattr(value, "nbytes", None)
            info["size"] = size if isinstance(size, int) else sys.getsizeof(value)
            preview = preview_of(value)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"The preview of {info['name']!r} did not return.") from None
    except Exception as error:
        preview = f"<no preview: {type(error).__name__}>"
    info["preview"] = shorten(" ".join(preview.split()), _PREVIEW_BYTES)
    return info


class AssignmentWatch(ast.NodeTransformer):
    """Tells whether a run assigned a variable, even to the very object that it held before.

    It rewrites the cell, so that each assignment to the variable is followed by setting `marked`.
    """

    BUILTIN = "__exec_agent_watch__"
    """The name in `builtins` by which the rewritten code finds the watch."""
    _MISSING = object()

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        self.name = name
        self._namespace = namespace
        self._before = namespace.get(name, self._MISSING)
        self._thread = threading.current_thread()  # a person's cell can run on another
        self.marked = False

    @property
    def assigned(self) -> bool:
        value = self._namespace.get(self.name, self._MISSING)
        return value is not self._MISSING and (self.marked or value is not self._before)

    def visit(self, node: ast.AST) -> Any:
        if self._before is self._MISSING or threading.current_thread() is not self._thread:
            return node
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            return node
        if not isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            return self.generic_visit(node)
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = (getattr(part, "id", None) for target in targets for part in ast.walk(target))
        if node.value is None or self.name not in names:
            return node
        mark = ast.parse(f"{self.BUILTIN}.marked = True").body[0]
        for part in ast.walk(mark):
            ast.copy_location(part, node)
        return [node, mark]
