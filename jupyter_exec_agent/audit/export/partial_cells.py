"""Finds the part of a failed cell that ran, and whether later cells depend on it.

A cell that raises on its third line has still run its first two, and later cells may use the names
that those bound. The analysis is static, and errs towards keeping code.
"""

import ast
import itertools
import re
import warnings

from ...record.records import RunRecord

# The first such line of a traceback is the cell's own top-level statement.
_CELL_FRAME = re.compile(r"^\s*Cell \S+, line (\d+)$", re.MULTILINE)
_MAGIC_LINE = re.compile(r"^\s*[%!]", re.MULTILINE)
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def part_that_ran(record: RunRecord, code: str) -> str:
    """The statements before the one that failed or was interrupted."""
    if record.error and record.error.type == "ShellExit":
        # A cell goes on after a failed `!command`, so all of it ran. A cell magic failed whole.
        return "" if code.lstrip().startswith("%%") else code
    line = _failed_line(record)
    if line is None:
        return ""
    python = _to_plain_python(code)
    statements = _parse(python)
    spans = [(statement.lineno, statement.end_lineno or 0) for statement in statements]
    # Move up to where the failed statement starts, and past any that shares a line with it.
    while starts := [first for first, last in spans if first < line <= last]:
        line = min(starts)
    end = max((last for first, last in spans if first < line), default=0)
    lines = python.split("\n")[:end]
    if not (record.error and record.error.type in _IMPORT_ERRORS):
        lines += _leading_imports([s for s in statements if s.lineno == line])
    return "\n".join(lines)


def names_needed_before(code: str, needed_after: set[str]) -> set[str]:
    """The names that must exist before this code runs, if `needed_after` must exist afterwards."""
    needed = set(needed_after)
    for statement in reversed(_parse(_to_plain_python(code))):
        # The body of an `if`, a loop or the like may not run, so it may not bind its names.
        if isinstance(statement, _Definition) or not hasattr(statement, "body"):
            needed -= _bound_names(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                needed.add(node.id)
            elif isinstance(node, ast.AugAssign):
                needed |= _base_name(node.target)
    if _MAGIC_LINE.search(code):
        # The parser sees a magic's argument as a string, so any word might be a name.
        needed |= set(re.findall(r"\w+", code))
    return needed


def affects_any(code: str, names: set[str]) -> bool:
    """Whether the code binds one of these names, or may change the value of one."""
    for statement in _parse(_to_plain_python(code)):
        affected = _bound_names(statement) | _mutated_names(statement)
        has_star_import = "*" in affected
        if affected & names or (has_star_import and names):
            return True
    return False


def _leading_imports(on_failed_line: list[ast.stmt]) -> list[str]:
    """The `import a` of `import a; a.fail()`. A traceback does not say which statement failed."""
    imports = itertools.takewhile(
        lambda statement: isinstance(statement, ast.Import | ast.ImportFrom), on_failed_line[:-1]
    )
    return [ast.unparse(statement) for statement in imports]


def _failed_line(record: RunRecord) -> int | None:
    lines = [record.error.traceback if record.error else ""]
    for output in record.outputs:
        if output.node:
            lines += output.node.get("traceback", ())
    frame = _CELL_FRAME.search("\n".join(lines))
    return int(frame[1]) if frame else None


def _to_plain_python(code: str) -> str:
    """Translate IPython's syntax, such as magics."""
    from IPython.core.inputtransformer2 import TransformerManager  # slow to import

    try:
        return str(TransformerManager().transform_cell(code))
    except Exception:  # IPython does the same, as malformed code can make any transformer raise
        return code


def _parse(python: str) -> list[ast.stmt]:
    """The top-level statements, or none if the code does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(python).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _bound_names(node: ast.AST) -> set[str]:
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in _bound_names(child)}


def _mutated_names(statement: ast.stmt) -> set[str]:
    """The `a` of each `a.b = …`, `del a[0]` or `a.method()` whose result is not used."""
    names: set[str] = set()
    if isinstance(statement, _Definition):
        return names
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            names |= _base_name(node)
        elif (
            isinstance(node, ast.Expr)
            and isinstance(node.value, ast.Call)
            and isinstance(node.value.func, ast.Attribute)
        ):
            names |= _base_name(node.value.func)
    return names


def _base_name(node: ast.expr) -> set[str]:
    """The `a` of `a.b[0].c`. The set is empty if the expression does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
