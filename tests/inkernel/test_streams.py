"""Printed text is captured once and in order, from Python, from C and from child processes."""

import pytest

from ..support.replies import whole_log
from ..support.server import notices


@pytest.mark.parametrize(
    "code",
    [
        "import os; os.system('echo hi');",
        "import subprocess; subprocess.run(['echo', 'hi']);",
        "import ctypes; ctypes.CDLL(None).printf(b'hi\\n');",
        "import os; os.write(1, b'hi\\n');",
        "import sys; print('hi', file=sys.__stdout__)",
        "import sys; sys.stdout.buffer.write(b'hi\\n');",
        *(
            f"import multiprocessing\nworker = multiprocessing.get_context('{method}')"
            ".Process(target=print, args=['hi'])\nworker.start(); worker.join()"
            for method in ("fork", "spawn")
        ),
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "Pool().submit(print, 'hi').result()",
    ],
)
def test_text_from_children_and_from_c_is_captured_once_in_its_run(python, code):
    run = python.run(code)
    assert (run["status"], run["stdout"]) == ("completed", "hi\n")
    following = python.run("pass")
    assert following["stdout"] == ""
    assert "late_output" not in notices(following)


def test_a_run_that_fails_with_stdout_redirected_does_not_silence_the_next(python):
    python.run("import io, sys; sys.stdout = io.StringIO(); 1 / 0")
    assert python.run("print('heard')")["stdout"] == "heard\n"


def test_python_and_its_children_print_in_order(python):
    run = python.run("import os\nfor i in range(0, 20, 2): print(i); os.system(f'echo {i + 1}')")
    assert run["stdout"].split() == [str(i) for i in range(20)]


def test_every_worker_of_a_pool_is_heard(python):
    run = python.run(
        "import multiprocessing\n"
        "with multiprocessing.get_context('fork').Pool(3) as pool: pool.map(print, range(300))"
    )
    assert sorted(map(int, run["stdout"].split())) == list(range(300))


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print('a\\udc80b')", "a\\udc80b\n"),
        ("print('a\\0b')", "ab\n"),
        ("import os; os.system(r'''printf 'a\\377\\376b' ''');", "a\ufffd\ufffdb"),
        ("import os; os.write(1, b'a\\xf0\\x9f');", "a\ufffd"),
        (
            "import os, time\nfor b in '😀'.encode(): os.write(1, bytes([b])); time.sleep(0.1)",
            "😀",
        ),
        ("display({'text/plain': 'a\\ud800b'}, raw=True)", "a\ufffdb\n"),
    ],
)
def test_broken_text_becomes_valid_utf8(python, code, shown):
    run = python.run(code)
    assert run["stdout"] == whole_log(python, run) == shown
    assert run["stderr"] == ""
    assert python.run("pass")["stdout"] == ""
