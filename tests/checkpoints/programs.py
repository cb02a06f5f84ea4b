"""Random cells, their effect in plain Python, and a description of the state that they leave.

Kernels import a copy of this file for `describe`, so it imports nothing of the tests.
"""

import contextlib
import functools
import random
import re
import types
import zlib

import numpy as np

FIRST_CELL = """\
import dataclasses, functools, random
import numpy as np
from random import randint
random.seed({n}); np.random.seed({n})
failures, scale = 0, 1
class Node:
    limit, made = 1, []
    def __init__(self, item):
        self.item = item
    def __call__(self):
        return scale * self.limit
a, b, c = [{n}], {{"key": 1}}, Node(None)
d = np.arange(300_000.0) + {n}"""

# `new` is any name, bound or not. Each other field is a name that holds a value of that kind.
STATEMENTS = [
    "{new} = [{n}, {any}]",
    "{new} = {{'key': {any}, {n}: ({any}, 'text')}}",
    "{new} = {any}",
    "del {any}",
    "scale = {n}",
    "{list}.append({any})",
    "{list}[:1] = [{n}]",
    "{dict}['key'] = {any}",
    "{new} = {dict}['key']",
    # Classes
    "{new} = Node({any}); Node.made.append({any})",
    "{new} = {cls}({any})",
    "{instance}.item = {any}",
    "{new} = type({instance})",
    "{new} = {instance}.__call__",
    "{cls}.limit = {n}",
    "class Node:\n"
    "    limit, made = {n}, []\n"
    "    def __init__(self, item): self.item = item\n"
    "    def __call__(self): return scale - self.limit",
    "class {new}({cls}):\n    limit = 1\n    def __call__(self): return super().__call__() + {n}",
    "class {new}:\n"
    "    __slots__ = ('item',)\n"
    "    def __init__(self, item): self.item = item\n"
    "    def __call__(self): return scale",
    "def define(step):\n"
    "    @dataclasses.dataclass(eq=False)\n"
    "    class Local:\n"
    "        item: object = None\n"
    "        def __call__(self): return step + scale\n"
    "    return Local\n"
    "{new} = define({n})({any}); del define",
    # Functions
    "def {new}(seen=[]):\n    seen.append(scale)\n    return len(seen) * scale",
    "def {new}():\n    global scale\n    scale += 1\n    return scale",
    "def pair(held, count={n}):\n"
    "    def up():\n"
    "        nonlocal count\n"
    "        count += scale\n"
    "        return count\n"
    "    return up, lambda: held is None or count\n"
    "{new}, {new} = pair({any}); del pair",
    "{new} = functools.partial({list}.append, {n})",
    "{list}.append({callable}())",
    "{new} = [{callable}(), {callable}()]",
    # The global random states
    "{new} = [random.random(), randint(0, 999), np.random.rand()]",
    "random.seed({n}); np.random.seed({n})",
    "np.random.standard_normal(); random.gauss(0, 1)",  # each keeps a second value for later
    # Arrays, and a long pickle, on both sides of the sizes at which they are stored differently
    "{new} = np.random.rand({size})",
    "{new} = np.zeros(({size} // 20, 20), 'f4', order='F')",
    "{new} = np.arange({size} // 20 * 20).reshape(4, 5, -1).transpose(1, 0, 2) + {n}",
    "{new} = {array}.copy()",
    "{new} = {array}[len({same}) // 3 :]",
    "{new} = {array}[::-2]",
    "{new} = {array}.T[:4]",
    "{array}.flat[{position} % {same}.size] = {n}",
    "{array}.flat[{position} % {same}.size] += 1",
    "{array}.flat[0] = {n}",
    "{array}.flat[-1] = {n}",
    "{array} += 1",
    "{new} = bytearray({size} * 4)",
    "{bytes}[{position} % len({same})] = {n}",
    "{bytes} += b'more'",
]
# A clean view keeps a failed cell's first part only if later code names something that it binds.
_BEFORE_FAILURE = "failures += 1"
_FAILURE = "raise ValueError('halfway')\nscale = None"
_NAMES = "abcdefgh"
_SIZES = (60, 40_000, 70_000, 300_000, 500_000)
_VARIABLES = {*_NAMES, "dataclasses", "functools", "random", "np", "randint"}
_VARIABLES |= {"failures", "scale", "Node", "define", "pair"}


def _is_from_cell(kind):
    return isinstance(kind, type) and kind.__module__ == "__main__"


_KINDS = {
    "any": lambda value: True,
    "list": lambda value: isinstance(value, list),
    "dict": lambda value: isinstance(value, dict),
    "bytes": lambda value: isinstance(value, bytearray),
    "array": lambda value: isinstance(value, np.ndarray),
    "cls": _is_from_cell,
    "instance": lambda value: _is_from_cell(type(value)),
    "callable": lambda value: callable(value) and not isinstance(value, type),
}


@contextlib.contextmanager
def executed(cells):
    """The namespace after these cells. The process gets its random states back afterwards."""
    states = random.getstate(), np.random.get_state()
    namespace = {"__name__": "__main__"}
    try:
        for cell in cells:
            try:
                exec(cell, namespace)
            except ValueError as error:
                if error.args != ("halfway",):
                    raise
        yield namespace
    finally:
        namespace.clear()  # its cycles would keep the arrays until a collection
        random.setstate(states[0])
        np.random.set_state(states[1])


def next_cell(chance, cells):
    """Code that can follow these cells, and whether it fails halfway."""
    with executed(cells) as namespace:
        if "scale" not in namespace:
            return FIRST_CELL.format(n=chance.randrange(100)), False
        statements = []
        for template in chance.choices(STATEMENTS, k=chance.randint(2, 12)):
            if statement := _filled(template, chance, namespace):
                exec(statement, namespace)
                statements.append(statement)
    if chance.random() < 0.2:
        return "\n".join([_BEFORE_FAILURE, *statements, _FAILURE]), True
    return "\n".join(statements or ["pass"]), False


def _filled(template, chance, namespace):
    """None if no variable is of a kind that it needs."""
    chosen = []

    def choose(match):
        field = match[1]
        if field in _KINDS:
            names = [*_NAMES, "Node"] if field == "cls" else _NAMES
            options = [n for n in names if n in namespace and _KINDS[field](namespace[n])]
            chosen.append(chance.choice(options))
            return chosen[-1]
        if field == "same":
            return chosen[-1]
        ranges = {"new": _NAMES, "size": _SIZES, "n": range(100), "position": range(10**7)}
        return str(chance.choice(ranges[field]))

    with contextlib.suppress(IndexError):
        return re.sub(r"{(\w+)}", choose, template).format()
    return None


def describe(namespace):
    """A line for each variable. Two states have the same lines only if they share alike, too."""
    describer = _Describer(namespace)
    names = sorted(name for name in namespace if name in _VARIABLES)
    lines = {name: describer.text(namespace[name]) for name in names}
    if "random" in namespace:  # until it is seeded, each interpreter has its own
        _, keys, *rest = np.random.get_state()
        lines["(random)"] = repr((random.getstate(), keys.tolist(), rest))
    lines["(overlaps)"] = repr(describer.overlaps())
    # A reply is bounded, and a checksum stands for the rest.
    return "".join(
        f"{name}: {text[:90]} {zlib.crc32(text.encode()):x}\n" for name, text in lines.items()
    )


class _Describer:
    """Numbers each mutable object when it first meets it, and later gives only the number."""

    def __init__(self, namespace):
        self._namespace = namespace
        self._numbers = {}
        self._arrays = []

    def text(self, value):
        if isinstance(value, tuple):
            return f"({', '.join(map(self.text, value))})"
        if isinstance(value, int | float | str | None):
            return repr(value)
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            owner = value.__self__
            is_global = owner is random.random.__self__
            return f"{'random' if is_global else self.text(owner)}.{value.__name__}"
        if id(value) in self._numbers:
            return f"#{self._numbers[id(value)][0]}"
        self._numbers[id(value)] = (len(self._numbers), value)  # held, so that its id stays its own
        return f"{type(value).__name__}{self.text(self._content(value))}"

    def overlaps(self):
        """For each array, how far it starts from each earlier one that spans the same memory."""
        return [
            (index, earlier, array.ctypes.data - other.ctypes.data, array.strides)
            for index, array in enumerate(self._arrays)
            for earlier, other in enumerate(self._arrays[:index])
            if np.may_share_memory(array, other)
        ]

    def _content(self, value):
        if isinstance(value, list):
            return tuple(value)
        if isinstance(value, dict):
            return tuple(value.items())
        if isinstance(value, bytearray):
            return len(value), zlib.crc32(value)
        if isinstance(value, np.ndarray):
            self._arrays.append(value)
            return value.dtype.str, value.shape, value.flags.writeable, zlib.crc32(value.tobytes())
        if isinstance(value, types.CellType):
            return (value.cell_contents,)
        if isinstance(value, types.FunctionType):
            constants = tuple(c for c in value.__code__.co_consts if isinstance(c, int))
            sees_globals = value.__globals__ is self._namespace
            return value.__name__, constants, sees_globals, value.__defaults__, value.__closure__
        if _is_from_cell(value):
            own = [(name, vars(value).get(name)) for name in ("limit", "made", "__call__")]
            return value.__qualname__, *own, *filter(_is_from_cell, value.__bases__)
        if _is_from_cell(type(value)):
            return type(value), hasattr(value, "__dict__"), value.item
        if isinstance(value, functools.partial):
            return value.func, value.args
        return ()
