"""A module that changed after its import is reported once, with a remedy that works."""

import itertools
import os
import re

import pytest

from ..support.replies import notice
from ..support.server import notices, wait_for


@pytest.fixture
def folder(server, tmp_path):
    (server.workspace / tmp_path.name).mkdir(parents=True)
    return server.workspace / tmp_path.name


@pytest.fixture
def session(server, folder):
    opened = server.session(cwd=folder.name)
    (folder / "rates.py").write_text("def rate(): return 1")
    assert opened.run("import rates; rates.rate()")["result"] == 1
    yield opened
    opened.close()


def remedy(run):
    return re.search(r"Run `(.*?)`", notice(run, "stale_module"))[1]


def test_each_change_is_told_once_whoever_made_it(server, session, folder):
    text = "def rate(): return {}".format
    path = f"{folder.name}/rates.py"
    changes = [
        lambda: server.post("/tools/write_file", path=path, content=text(2)),
        lambda: (folder / "rates.py").write_text(text(3)),
        lambda: session.run(f"echo '{text(5)}' > rates.py", language="shell"),
        lambda: session.run(f"%%writefile rates.py\nimport rates\n{text(6)}"),
        lambda: session.run(f"with open('rates.py', 'w') as file: file.write('{text(4)}')"),
    ]
    for change in changes:
        assert "stale_module" not in str(change())
        stale = session.run("rates.rate()")
        assert (stale["result"], notices(stale)) == (1, ["stale_module"])
        assert notices(session.run("pass")) == []
    fixed = session.run(f"{remedy(stale)}; rates.rate()")
    assert (fixed["result"], notices(fixed)) == (4, [])


def test_a_change_within_one_run_is_told_and_a_reload_sees_it(session):
    write = "open('quick.py', 'w').write('value = {}')\n".format
    run = session.run(f"{write(1)}import quick\n{write(2)}import quick\nquick.value")
    assert run["result"] == 1
    assert session.run(f"{remedy(run)}; quick.value")["result"] == 2


def test_what_leaves_no_old_code_in_use_is_not_told(session, folder):
    module = folder / "rates.py"
    module.write_text(module.read_text())
    os.utime(module, (1000, 1000))
    assert notices(session.run("rates.rate()")) == []
    module.write_text("def rate(): return 2")
    run = session.run("import importlib; importlib.reload(rates).rate()")
    assert (run["result"], notices(run)) == (2, [])
    session.run("%load_ext autoreload\n%autoreload 2")
    module.write_text("def rate(): return 30")
    run = session.run("rates.rate()")
    assert (run["result"], notices(run)) == (30, [])
    module.unlink()
    assert notices(session.run("%autoreload 0")) == []


def test_a_name_that_a_reload_left_behind_is_told(session, folder):
    (folder / "report.py").write_text("from rates import rate")
    session.run("from rates import rate as old\nimport report")
    (folder / "rates.py").write_text("def rate(): return 2")
    run = session.run("import importlib; importlib.reload(rates); old()")
    assert run["result"] == 1
    assert "old, report.rate." in notice(run, "stale_module")


def test_the_remedy_reloads_a_packages_modules_in_an_order_that_works(session, folder):
    (folder / "shop").mkdir()
    files = {"__init__": "from .tax import TAX\nTOTAL = TAX + {}", "tax": "TAX = {}"}
    for value in (1, 2):
        for name, text in files.items():
            (folder / f"shop/{name}.py").write_text(text.format(value))
        run = session.run("import shop; shop.TOTAL")
    assert run["result"] == 2
    assert session.run(f"{remedy(run)}; shop.TOTAL")["result"] == 4


def test_the_remedy_also_reloads_the_modules_that_copied_a_name(session, folder):
    (folder / "config.py").write_text("RATE = 1")
    (folder / "billing.py").write_text("from config import RATE")
    session.run("import config, billing")
    (folder / "config.py").write_text("RATE = 2")
    assert session.run(f"{remedy(session.run('billing.RATE'))}; billing.RATE")["result"] == 2


def test_a_reload_that_fails_leaves_the_module_stale(session, folder):
    (folder / "rates.py").write_text("def rate(: return 2")
    run = session.run("import importlib; importlib.reload(rates)")
    assert (run["error"]["type"], notices(run)) == ("SyntaxError", ["stale_module"])


def test_pytest_main_on_an_edited_test_is_told_to_use_a_new_process(session, folder):
    code = "import pytest; int(pytest.main(['-q', '-p', 'no:cacheprovider', 'test_a.py']))"
    env = "%env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1\n"
    (folder / "test_a.py").write_text("def test(): assert 1")
    assert notices(session.run(env + code)) == []
    (folder / "test_a.py").write_text("def test(): assert False")
    run = session.run(code)
    assert (run["result"], "!python -m pytest" in notice(run, "stale_module")) == (0, True)
    assert session.run("!python -m pytest -q test_a.py")["status"] == "failed"


def test_a_package_that_was_installed_again_is_told(session, folder):
    package = folder / "site-packages/library/__init__.py"
    package.parent.mkdir(parents=True)
    package.write_text("")
    session.run("import sys; sys.path.append('site-packages'); import library")
    os.utime(package, (1000, 1000))
    numbers = itertools.count()
    told = wait_for(lambda: (run := session.run(str(next(numbers))))["notices"] and run)
    assert "new session" in notice(told, "stale_module")
