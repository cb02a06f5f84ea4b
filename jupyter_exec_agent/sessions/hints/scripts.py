"""Rules for code that was written as a script, as Markdown, or in another language."""

import re

from . import source
from .evidence import Evidence

_NO_FILE = re.compile(r"(?m)^NameError: name '__file__' is not defined")
_MISSING_ARGUMENTS = re.compile(
    r"(?m)^script\.py: error: (?:the following arguments are|one of the arguments .* is) required"
    r"|^Error: Missing (?:argument|option) "
)
_ARGV_INDEX = re.compile(r"\bsys\.argv\[[1-9]\]")
_ARGV_CHECK = re.compile(r"if len\(sys\.argv\) *(?:<=?|!=|== 1).*(?:\n.*){0,2}")
_NOT_IMPORTABLE = re.compile(
    r"(?m)^\S*PicklingError: \S+ is defined in a cell"
    r"|^AttributeError: Can't get attribute '\w+' on <module '__main__' \((?:built-in|<class)"
)
_LOOP_IS_RUNNING = re.compile(
    r"(?m)^RuntimeError: (?:This event loop is already running|Already running asyncio in this)"
)
_SYNTAX_ERROR = re.compile(r"(?m)^(?:Syntax|Indentation)Error: |^Error in parse\(")
_SHELL_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+)?(?:ba|da|z)?sh\b")
_SHELL_COMMAND = re.compile(
    r"(?:cat|cd|chmod|cp|curl|echo|export|find|git|grep|head|ls|mkdir|mv|pip3?|pytest|python3?|rm"
    r"""|sed|tail|tar|unzip|wc|wget) +(?:["'$~/\w]|--?\w|\.[./ ]|\.$)|set -[eux]"""
)
_PYTHON_START = re.compile(r"import \w+|from [\w.]+ import |def \w+\(|print\(|#!.*python")
_SHELL_CANNOT_PARSE = re.compile(r"(?:import|from): command not found|syntax error near unexpected")


def no_file_variable(evidence: Evidence) -> str | None:
    """A cell is no file, and giving it a `__file__` would mislead multiprocessing and inspect."""
    if evidence.code.language != "python" or not _NO_FILE.search(evidence.errors):
        return None
    context = evidence.context
    where = "Use Path.cwd() for the working folder."
    if context.is_local:
        where += f" The person's project is {context.project}."
    return (
        f"Code runs as a notebook's cell, which has no __file__. {where} "
        "A script that you save and start with `%run NAME.py` has one."
    )


def no_arguments(evidence: Evidence) -> str | None:
    """A script needs command-line arguments, and a cell has none."""
    text = evidence.code.text
    if evidence.code.language != "python" or not evidence.failed:
        return None
    if re.search(r"\bargv\s*=|(?m:^\s*[%!])|\bsubprocess\b|parse_args\(\s*[^\s)]", text):
        return None  # the code has chosen the arguments itself
    line = source.failed_line(evidence)
    lacks_item = "\nIndexError: list index" in f"\n{evidence.errors}" and _ARGV_INDEX.search(line)
    # The exit is within a few lines of a check for too few arguments.
    check = _ARGV_CHECK.search(text)
    gave_up = check and line and line in check[0] and "SystemExit" in evidence.errors
    if _MISSING_ARGUMENTS.search(evidence.errors) or lacks_item or gave_up:
        return (
            "A cell has no command-line arguments. Set them first, as in "
            "sys.argv = ['script.py', 'data.csv', '--top', '5']."
        )
    return None


def spawned_worker(evidence: Evidence) -> str | None:
    """A process that `spawn` or `forkserver` starts cannot import what a cell defined."""
    if evidence.code.language != "python" or not _NOT_IMPORTABLE.search(evidence.errors):
        return None
    if "defined in a cell" not in evidence.errors and "multiprocessing" not in evidence.errors:
        return None
    return (
        "A process started by spawn or forkserver cannot import what a cell defined. Put the "
        "function in a module file and import it, or use multiprocessing.get_context('fork')."
    )


def running_loop(evidence: Evidence) -> str | None:
    """Code that we do not see, in a library or an earlier run, tries to run the kernel's loop."""
    if evidence.code.language != "python":
        return None
    awaits = re.search(r"(?m)^(?:\S.*)?\bawait ", evidence.code.text)
    if awaits and "asyncio.run() cannot be called from a running" in evidence.errors:
        return (
            "Code with a top-level await already runs in a loop. Use await in place of asyncio.run."
        )
    if _LOOP_IS_RUNNING.search(evidence.errors):
        return (
            "An event loop is already running here, as in any notebook. Await the coroutine at the "
            "top level, or pass it to asyncio.run."
        )
    return None


def logging_already_set_up(evidence: Evidence) -> str | None:
    """A script's `basicConfig` is silently ignored after an earlier script's."""
    pattern = r"\blogging\.basicConfig(?P<value>\((?:[^()]|\([^()]*\))*+\))"
    calls = source.find_matches(evidence.code, pattern)
    if not calls or re.search(r"\bforce\b|[hH]andler", evidence.code.text):
        return None
    earlier = [
        call for code in evidence.earlier_code for call in source.find_matches(code, pattern)
    ]
    if not earlier or calls[0] in earlier:
        return None
    return (
        "logging.basicConfig does nothing once logging is set up, and an earlier run called it. "
        "Pass force=True."
    )


def earlier_test_class(evidence: Evidence) -> str | None:
    """`unittest.main()` finds every test class in the session, and not only this script's."""
    text = evidence.code.text
    if (
        evidence.code.language != "python"
        or "unittest.main(" not in text
        or "TestCase)" not in text
    ):
        return None
    for name in re.findall(r"(?m)^(?:FAIL|ERROR): \w+ \(__main__\.(\w+)", evidence.errors):
        if not re.search(rf"\b{name}\b", text):
            return f"unittest.main() also ran {name}, from an earlier run. `del {name}` removes it."
    return None


def markdown(evidence: Evidence) -> str | None:
    """The code is Markdown that did not show plainly which of its parts to run."""
    if not _SYNTAX_ERROR.search(evidence.errors):
        return None
    # A fence inside a string is the code's own business.
    before, fence, _ = f"\n{evidence.code.text}".partition("\n```")
    if not fence or '"""' in before or "'''" in before or before.lstrip().startswith("%%"):
        return None
    return (
        "The code has Markdown fences, and it is not clear which parts are meant to run. Send only "
        'the code, without fences or prose. Shell commands need a run with language="shell".'
    )


def shell_as_python(evidence: Evidence) -> str | None:
    """The line that Python could not parse is a shell command."""
    code = evidence.code
    if code.language != "python" or not _SYNTAX_ERROR.search(evidence.errors):
        return None
    if not (
        _SHELL_SHEBANG.match(code.text.lstrip())
        or _SHELL_COMMAND.match(source.failed_line(evidence))
    ):
        return None
    return (
        'That is shell code, and it was run as Python. Pass language="shell", or start the line '
        "with ! in Python."
    )


def python_as_shell(evidence: Evidence) -> str | None:
    code = evidence.code
    if code.language != "shell" or not _SHELL_CANNOT_PARSE.search(evidence.errors):
        return None
    lines = (line for line in code.text.splitlines() if line.strip() and not line.startswith("# "))
    if not _PYTHON_START.match(next(lines, "")):
        return None
    return 'That is Python, and it was run as shell code. Pass language="python".'
