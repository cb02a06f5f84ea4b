"""What a run that did not succeed left behind for later runs: the names it bound on the way."""

import ast
import re
import warnings

from ...record.records import RunRecord

_TOP_FRAME = re.compile(r"^\s*Cell \S+, line (\d+)$", re.MULTILINE)


def as_python(code: str) -> str:
    """IPython's syntax, such as magics, as plain Python."""
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return str(TransformerManager().transform_cell(code))
    except Exception:  # as IPython does: malformed code can trip any transformer
        return code


def statements(python: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(python).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def part_that_ran(record: RunRecord, code: str) -> str:
    """The statements before the one that failed or was interrupted."""
    python = as_python(code)
    if record.error and record.error.type == "ShellExit":  # the code goes on after `!false`
        return "" if code.lstrip().startswith("%%") else code
    shown = [line for o in record.outputs if o.node for line in o.node.get("traceback", ())]
    frame = _TOP_FRAME.search("\n".join([record.error.traceback if record.error else "", *shown]))
    if frame is None:
        return ""
    line, body = int(frame[1]), statements(python)
    # A statement that shares a line with the one that failed goes with it.
    while shared := [s.lineno for s in body if s.lineno < line <= (s.end_lineno or 0)]:
        line = min(shared)
    end = max((s.end_lineno or 0 for s in body if s.lineno < line), default=0)
    return "\n".join(python.split("\n")[:end])


def needs(code: str, later: set[str]) -> set[str]:
    """The names that must exist before this code, if `later` must exist after it."""
    needed = set(later)
    for statement in reversed(statements(as_python(code))):
        if not hasattr(statement, "body") or hasattr(statement, "name"):  # it surely binds them
            needed -= _bound(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                needed.add(node.id)
            elif isinstance(node, ast.AugAssign):
                needed |= _root(node.target)
    if re.search(r"^\s*[%!]", code, re.MULTILINE):  # a magic's argument is text to the parser
        needed |= set(re.findall(r"\w+", code))
    return needed


def provides(code: str, needed: set[str]) -> bool:
    """Whether it binds one of these names, or may change what one of them holds."""
    for statement in statements(as_python(code)):
        touched = _bound(statement)
        for node in () if hasattr(statement, "name") else ast.walk(statement):
            if isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
                touched |= _root(node)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                called = node.value.func
                touched |= _root(called) if isinstance(called, ast.Attribute) else set()
        if touched & needed or ("*" in touched and needed):
            return True
    return False


def _bound(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.expr) and type(getattr(node, "ctx", None)) is not ast.Store:
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in _bound(child)}


def _root(node: ast.expr) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
