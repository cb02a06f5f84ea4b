import pytest


@pytest.fixture
def fork():
    """Forks a session, and closes the fork after the test."""
    forks = []

    def fork_of(parent, **arguments):
        forks.append(parent.fork(**arguments))
        return forks[-1]

    yield fork_of
    for made in forks:
        if not made.server.http.is_closed:
            made.close()
