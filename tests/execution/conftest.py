import pytest

from .console import Console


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
