import os
import socket
import sys

import pytest

from jupyter_exec_agent.sandbox.confinement import BACKENDS
from jupyter_exec_agent.settings import MiB

from ..support.account import account

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]
USERS = ("root", "user") if sys.platform == "linux" and os.getuid() == 0 else ("user",)


@pytest.fixture(
    scope="package", params=[(b, user) for b in BACKENDS for user in USERS], ids="-".join
)
def way(request, require):
    """Each back end, as each user: the arguments of `account`."""
    backend, user = request.param
    require(backend)
    return backend, user == "user"


@pytest.fixture(scope="package")
def server(way):
    """The default policy, with limits that a test can reach harmlessly."""
    limits = {"max_memory_bytes": 600 * MiB, "max_processes": 16, "interrupt_grace_secs": 2}
    profiles = {"small": {"timeout_secs": 120, "memory_bytes": 64 * MiB}}
    with account(*way) as made, made.server(warm_kernels=1, profiles=profiles, **limits) as started:
        yield started


@pytest.fixture(scope="package")
def shared(server):
    """One session, for tests that leave nothing behind in it."""
    return server.session()


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening
