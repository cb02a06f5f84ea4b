import os
import socket
import sys
from typing import NamedTuple

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

collect_ignore_glob = [] if sys.platform == "linux" else ["*test_*.py"]
USERS = ("root", "user") if sys.platform == "linux" and os.getuid() == 0 else ("user",)


class Variant(NamedTuple):
    """The arguments of `account`."""

    backend: str
    as_ordinary_user: bool


@pytest.fixture(
    scope="module",
    params=[(backend, user) for backend in CONFINING_BACKENDS for user in USERS],
    ids="-".join,
)
def variant(request, require):
    """Each back end, as root and as an ordinary user."""
    backend, user = request.param
    require(backend)
    return Variant(backend, user == "user")


@pytest.fixture(params=USERS)
def as_ordinary_user(request):
    return request.param == "user"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening
