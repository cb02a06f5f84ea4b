"""What this package uses of the Jupyter server that it runs in."""

from pathlib import Path
from typing import Any

from ..sandbox.filesystem import real_path
from .save_gate import SaveGate


class Jupyter:
    """Each part is looked up when it is used: Jupytext replaces the contents manager late."""

    def __init__(self, server: Any, root: Path) -> None:
        self._server = server
        self._root = root
        self.save_gate = SaveGate()

    def start(self) -> None:
        """Call this once all extensions have loaded."""
        self.save_gate.watch(self.contents)

    @property
    def contents(self) -> Any:
        return self._server.contents_manager

    @property
    def keeps_files(self) -> bool:
        """Whether the contents manager is one that keeps notebooks on this disk."""
        return any(kind.__name__ == "FileManagerMixin" for kind in type(self.contents).__mro__)

    @property
    def collaboration(self) -> Any:
        """jupyter-collaboration's server extension, or None."""
        apps = self._server.extension_manager.extension_apps.get("jupyter_server_ydoc", ())
        return next(iter(apps), None)

    def file_id(self, name: str) -> str | None:
        """jupyter-collaboration's id of a file that has been opened."""
        file_id: str | None = self._server.web_app.settings["file_id_manager"].get_id(name)
        return file_id

    async def kernel_of(self, notebook: Path) -> Any:
        """The manager of the kernel that this notebook is attached to, or None."""
        for session in await self._server.session_manager.list_sessions():
            if real_path(self._root / str(session["path"]).lstrip("/")) == notebook:
                return self._server.kernel_manager.get_kernel(session["kernel"]["id"])
        return None
