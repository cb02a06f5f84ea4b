import contextlib
import os
import shutil

import pytest
from hypothesis import settings

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS
from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from .support.console import Console
from .support.server import FAST_STARTUP, Server
from .support.simulation import Simulation

os.environ["PYTHONPATH"] = str(FAST_STARTUP)
# Else each process that a test starts compiles again whatever was installed without bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with the default settings, for tests that do not disturb it."""
    started = Server(tmp_path_factory.mktemp("server"), warm_kernels=1).start()
    yield started
    started.stop()


@pytest.fixture
def session(server):
    opened = server.session()
    yield opened
    opened.close()


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts a server of the test's own. It takes the arguments of `Server`."""
    servers = []

    def start(**arguments):
        servers.append(Server(tmp_path_factory.mktemp("server"), **arguments).start())
        return servers[-1]

    yield start
    for started in servers:
        started.stop()


@pytest.fixture
def simulate(tmp_path):
    """Starts a server with in-memory kernels. It takes the arguments of `Simulation`."""
    with contextlib.ExitStack() as stack:
        yield lambda **arguments: stack.enter_context(Simulation(tmp_path, **arguments))


@pytest.fixture
def attach():
    """Attaches a person's console to a kernel."""
    consoles = []

    def attach_to(server, kernel_id):
        consoles.append(Console(server, kernel_id))
        return consoles[-1]

    yield attach_to
    for console in consoles:
        console.leave()


@pytest.fixture(scope="session")
def require(tmp_path_factory):
    """Skips a test where a back end does not work."""
    settings = ExecAgentSettings()
    confinement = Confinement(settings, Paths.of(settings, tmp_path_factory.mktemp("probe")))
    problems = {backend: confinement.probe(backend) for backend in CONFINING_BACKENDS}

    def skip_without(backend):
        if problems[backend]:
            pytest.skip(f"{backend}: {problems[backend]}")

    return skip_without


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"server", "start_server"} & set(item.fixturenames):
            item.add_marker("integration")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "integration: starts a server, a kernel or a daemon, so --quick leaves it out"
    )
    config.addinivalue_line("markers", "needs(program, package): skip without a system program")
    config.addinivalue_line("markers", "needs_root: skip as any other user")


def pytest_runtest_setup(item):
    Server.is_allowed = item.get_closest_marker("integration") is not None
    if item.get_closest_marker("needs_root") and os.geteuid():
        pytest.skip("It starts system daemons, so it needs root")
    for mark in item.iter_markers("needs"):
        program, package = mark.args
        if not shutil.which(program):
            pytest.skip(f"{program} is missing: sudo apt-get install {package}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
    return report
