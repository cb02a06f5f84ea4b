"""When kernels are forks of the template, when they are not, and when the template ends."""

import sys

import pytest

from ..sandbox.default_policy.test_forked_kernels import IS_FORK
from ..sandbox.test_launcher import is_running
from ..support.server import wait_for

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a template"),
]


def is_fork(server, **options):
    session = server.session(**options)
    try:
        return session.value(IS_FORK)
    finally:
        session.close()


def test_a_template_that_died_is_replaced_and_the_last_one_ends_with_a_crashed_server(start_server):
    server = start_server()
    assert is_fork(server)
    assert not is_fork(server, project=True)
    [first] = server.templates()
    first.kill()
    wait_for(lambda: not server.templates())
    assert server.session().value(IS_FORK)

    processes = [*server.templates(), *server.descendants()]
    server.crash()
    wait_for(lambda: not any(map(is_running, processes)))


def test_a_change_of_the_installed_packages_gives_a_new_template(start_server, tmp_path):
    packages = tmp_path / "lib/python{}.{}/site-packages".format(*sys.version_info)
    packages.mkdir(parents=True)
    server = start_server(env={"PYTHONUSERBASE": str(tmp_path)}, isolation="none")
    earlier = server.session()
    [first] = server.templates()
    assert is_fork(server)
    assert server.templates() == [first]

    (packages / "installed.py").touch()
    assert is_fork(server)
    assert len(server.templates()) == 2
    assert earlier.value(IS_FORK)
    earlier.close()
    wait_for(lambda: not is_running(first))


def test_no_template_imports_from_a_folder_that_code_can_write(start_server, tmp_path):
    server = start_server(env={"PYTHONPATH": str(tmp_path)}, write_paths=[str(tmp_path)])
    assert not is_fork(server)
    assert not server.templates()


def test_a_python_that_starts_a_thread_is_not_forked_and_the_log_says_so_once(
    start_server, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    )
    server = start_server(env={"PYTHONPATH": str(tmp_path)})
    assert [is_fork(server), is_fork(server)] == [False, False]
    assert server.log.read_text().count("started a thread") == 1


def test_a_fork_has_the_variables_that_pythons_start_sets(start_server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os.environ['SITE_DATA'] = '/data'")
    session = start_server(env={"PYTHONPATH": str(tmp_path)}).session()
    assert session.value(IS_FORK)
    assert session.value("import os; os.environ['SITE_DATA']") == "/data"


def test_the_owner_can_turn_forks_off(start_server):
    server = start_server(fork_kernels=False)
    assert not is_fork(server)
    assert not server.templates()
