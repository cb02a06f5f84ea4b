import pytest

from ...support.commands import audit_lines, export


@pytest.fixture(scope="package")
def key(server, story):
    """The server's public key."""
    (public,) = (server.home / "data/exec-agent/keys").iterdir()
    return public.read_text().strip()


@pytest.fixture(scope="package")
def exports(story):
    """The story in every format."""
    made = {form: export(story, format=form) for form in ("ipynb", "html", "py", "zip")}
    return {**made, "jsonl": audit_lines(story), "clean": export(story, view="clean")}
