import io

from jupyter_exec_agent.audit.verify.verifier import verify


def check(server, content):
    """Verify an export as the server's owner would."""
    keys = {path.read_text().strip() for path in (server.home / "data").rglob("*.pub")}
    return verify(io.BytesIO(content), keys)
