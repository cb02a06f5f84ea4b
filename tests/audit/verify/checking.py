import io
import json

from jupyter_exec_agent.audit.verify.verifier import verify


def check(content, key):
    """Verify bytes, or a notebook as a dictionary, trusting this one key."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return verify(io.BytesIO(data), {key})
