"""`escaped_newlines`, against its triggers and against correct code that has a `\\n` in it."""

import pytest

from jupyter_exec_agent.sessions.hints.escapes import escaped_newlines
from jupyter_exec_agent.sessions.hints.evidence import Code, Evidence

from ...support.replies import cell_of
from ...support.server import notices


def message(language, code):
    """The language `invalid` is Python that failed to parse."""
    errors = "SyntaxError: unexpected character" if language == "invalid" else ""
    code = Code(code, "python" if errors else language)
    return escaped_newlines(
        Evidence(code, (), "failed" if errors else "completed", errors, "", False, None)
    )


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", r"# add\nx = 2\nprint(x)"),
        ("python", r"import os  # first\nprint(os.getcwd())" + "\n"),
        ("python", r"# loop\nfor a in \"ab\":\n\tprint(a)"),
        ("python", r'# show\nprint("a\nb")'),
        ("python", r"# plots\n%matplotlib inline"),
        ("python", r"!echo a\necho b"),
        ("python", r"%cd data\nimport os"),
        ("invalid", r"x = 2\nprint(x)"),
        ("invalid", "import os\n" + r"x = 2\nprint(x)"),
        ("shell", r"echo a\necho b"),
        ("shell", r"#!/bin/bash\nls"),
        ("shell", r"# list\nls -l"),
        ("shell", r"cat > a <<'EOF'\nb\nEOF"),
        ("shell", r'cd data\necho "$(pwd)"'),
        ("r", r"# add\nx <- 2"),
    ],
)
def test_a_backslash_and_an_n_for_a_newline_is_named(language, code):
    assert message(language, code)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", r'print("a\nb")'),
        ("python", r'print("# a\nx = 1")'),
        ("python", r'text.split("\n")  # on \n only'),
        ("python", r"f()  # from C:\new\notes.txt"),
        ("python", r'print("a\nb")  # prints a\nimport c'),
        ("python", r"# lines end in \n"),
        ("python", "# it prints a\\nprint(b)\nf()"),
        ("python", r"!printf 'a\nb'"),
        ("python", r'f"{"\n".join(a)}"'),
        ("invalid", r'f"{"\n".join(a)}"'),
        ("invalid", r'print("a\nb)'),
        ("invalid", r'print("a\nb") +'),
        ("shell", r'printf "a\nb\n"'),
        ("shell", r"printf a\\nb | tr '\n' ' '"),
        ("shell", r"echo $'it\'s\n'"),
        ("shell", r'echo "$(printf "a\nb")"'),
        ("shell", r"cd a && \npm test"),
        ("shell", r"ls  # not C:\new"),
        ("shell", "cat <<EOF\na\\nb\nEOF"),
        ("r", r'cat("a\n")  # ends with \n'),
    ],
)
def test_correct_code_and_other_mistakes_are_not(language, code):
    assert message(language, code) is None


@pytest.mark.parametrize(
    ("code", "language", "stdout"),
    [
        (r"# add\nx = 2\nprint(x)", "python", ""),
        (r"x = 2\nprint(x)", "python", ""),
        (r"echo a\necho b", "shell", "anecho b\n"),
    ],
)
def test_the_code_runs_as_it_was_sent_and_is_told_each_time(session, code, language, stdout):
    for _ in range(2):
        run = session.run(code, language=language)
        assert (run["stdout"], notices(run)) == (stdout, ["escaped_newlines"])
    assert cell_of(session, run).source.removeprefix("%%bash\n") == code
