"""Servers and sessions with the default policy, for each back end and as each user."""

import pytest

from jupyter_exec_agent.settings import MiB

from ...support.account import account


@pytest.fixture(scope="module")
def server(variant):
    """The default policy, with limits that a test can reach harmlessly."""
    limits = {"max_memory_bytes": 600 * MiB, "max_processes": 16, "interrupt_grace_secs": 2}
    profiles = {"small": {"timeout_secs": 120, "memory_bytes": 64 * MiB}}
    with (
        account(*variant) as user,
        user.server(warm_kernels=1, profiles=profiles, **limits) as started,
    ):
        yield started


@pytest.fixture(scope="module")
def shared(server):
    """One session, for tests that do not disturb it."""
    return server.session()


@pytest.fixture(scope="module")
def neighbour(server):
    """A second such session."""
    return server.session()
