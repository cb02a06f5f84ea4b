import pytest

from .console import Console
from .scenes import BareServer


@pytest.fixture
def start_server(tmp_path_factory):
    servers = []

    def start(**arguments):
        servers.append(BareServer(tmp_path_factory.mktemp("server"), **arguments).start())
        return servers[-1]

    yield start
    for started in servers:
        started.stop()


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
