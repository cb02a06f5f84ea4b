import pytest


@pytest.fixture(scope="package")
def python(server):
    """One session for all the tests that leave its kernel as they found it."""
    opened = server.session()
    yield opened
    opened.close()
