import secrets

import pytest

from .notebooks import Notebook


@pytest.fixture(scope="module")
def writer(server):
    """A session that may write its `folder` in the project."""
    session = server.session()
    session.folder = f"analyses {secrets.token_hex(3)}"
    (server.root / session.folder).mkdir()
    session.grant(write=[session.folder])
    yield session
    session.close()


@pytest.fixture
def make(writer):
    """Makes a notebook with this text, which `writer` may change."""

    def make_notebook(text, name="sales é.ipynb", session=writer):
        return Notebook(session, f"{writer.folder}/{secrets.token_hex(3)}/{name}", text)

    return make_notebook
