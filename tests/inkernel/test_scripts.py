"""What runs as `python script.py` runs in a session, and what worked in a notebook still does."""

import pytest

from ..sessions.hints.helpers import hint
from ..support.server import notices

ASYNC = "import asyncio\nasync def double(n):\n    await asyncio.sleep(0)\n    return 2 * n\n"


@pytest.fixture(scope="module")
def session(server):
    opened = server.session()
    yield opened
    opened.close()


def test_argparse_gets_its_defaults_and_then_the_arguments_that_the_hint_sets(session):
    parser = "import argparse, sys\nparser = argparse.ArgumentParser()\n"
    run = session.run(parser + "parser.add_argument('--top', default=3)\nparser.parse_args().top")
    assert (run["result"], notices(run)) == (3, [])
    assert "sys.argv = " in hint(session.run("parser.add_argument('file')\nparser.parse_args()"))
    run = session.run(
        "sys.argv += ['a.csv']\nfile = parser.parse_args().file\ndel sys.argv[1]\nfile"
    )
    assert run["result"] == "a.csv"


@pytest.mark.parametrize(("expected", "status"), [(2, "completed"), (3, "failed")])
def test_unittest_main_runs_the_tests_and_gives_their_verdict(session, expected, status):
    run = session.run(
        f"{ASYNC}import unittest\n"
        "class Test(unittest.IsolatedAsyncioTestCase):\n"
        f"    async def test(self): self.assertEqual(await double(1), {expected})\n"
        "if __name__ == '__main__':\n    unittest.main()"
    )
    assert (run["status"], "Ran 1 test" in run["stderr"]) == (status, True), run


@pytest.mark.parametrize(
    "code",
    [
        "asyncio.run(double(2))",
        "from asyncio import run\nrun(double(1)) + run(double(1))",
        "with asyncio.Runner() as runner:\n    found = runner.run(double(2))\nfound",
        "asyncio.get_event_loop().run_until_complete(double(2))",
        "loop = asyncio.new_event_loop()\nasyncio.set_event_loop(loop)\n"
        "found = loop.run_until_complete(asyncio.gather(double(1), double(1)))\n"
        "loop.close()\nsum(found)",
        "import anyio\nanyio.run(double, 2)",
        "await double(2)",
    ],
)
def test_each_way_to_run_a_coroutine_works(session, code):
    run = session.run(ASYNC + code)
    assert (run["result"], run["stderr"], notices(run)) == (4, "", []), run


def test_a_task_that_a_cell_leaves_on_the_kernels_loop_still_runs(session):
    session.run(ASYNC + "task = asyncio.create_task(double(2))\nasyncio.run(double(1))")
    assert session.run("await task")["result"] == 4


def test_asyncio_run_can_be_stopped_and_fails_within_a_coroutine_as_in_a_script(session):
    run = session.run(ASYNC + "asyncio.run(asyncio.sleep(99))", timeout_secs=0.5)
    assert (run["status"], run["state_lost"]) == ("timeout", False)
    run = session.run("async def outer(): asyncio.run(double(1))\nasyncio.run(outer())")
    assert run["error"]["type"] == "RuntimeError"
    assert "await" in hint(session.run("await double(1)\nasyncio.run(double(1))"))


@pytest.mark.parametrize(
    "code",
    [
        "with spawn.Pool(1) as pool: pool.map(square, [2])",
        "with spawn.Pool(1) as pool: list(pool.imap(repr, [Point()]))",
        "spawn.Pool(1, initializer=square, initargs=[2])",
        "with mp.get_context('forkserver').Pool(1) as pool: pool.apply(square, [2])",
        "spawn.Process(target=square, args=[2]).start()",
        "with ProcessPoolExecutor(1, spawn) as pool: pool.submit(square, 2).result()",
    ],
)
def test_a_spawned_process_fails_at_once_on_what_a_cell_defined(session, code):
    run = session.run(
        "import multiprocessing as mp\nfrom concurrent.futures import ProcessPoolExecutor\n"
        f"spawn = mp.get_context('spawn')\ndef square(n): return n * n\nclass Point: pass\n{code}",
        timeout_secs=40,
    )
    assert (run["status"], "get_context('fork')" in hint(run)) == ("failed", True)


def test_both_remedies_for_a_spawned_process_work(session):
    (session.server.workspace / "squares.py").write_text("def square(n): return n * n")
    run = session.run(
        "import multiprocessing as mp, squares\ndef cube(n): return n**3\n"
        "with mp.get_context('spawn').Pool(1) as pool: print(pool.map(squares.square, [2]))\n"
        "with mp.get_context('fork').Pool(1) as pool: print(pool.map(cube, [2]))"
    )
    assert (run["stdout"], notices(run)) == ("[4]\n[8]\n", [])
