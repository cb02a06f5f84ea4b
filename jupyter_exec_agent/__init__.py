"""Let an AI agent run code on your own Jupyter.

The public Python surface is `jupyter_exec_agent.client`, `.models`, `.errors` and
`.app.ExecAgentApp`. Every other module may change between releases.
"""

from typing import Any

from ._version import __version__

__all__ = ["__version__"]


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    # Imported late, so that a client does not load the server.
    from .windows import is_windows

    if is_windows():
        from .windows.extension import RefusingApp

        return [{"module": "jupyter_exec_agent.windows.extension", "app": RefusingApp}]

    from .app import ExecAgentApp

    return [{"module": "jupyter_exec_agent.app", "app": ExecAgentApp}]


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "jupyter-exec-agent"}]
