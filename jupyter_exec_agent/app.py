"""The server extension: wiring, start and stop."""

import os
from pathlib import Path
from typing import Any

from jupyter_server.extension.application import ExtensionApp
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.contents.filemanager import FileContentsManager
from jupyter_server.services.contents.manager import ContentsManager
from tornado.ioloop import PeriodicCallback

from .api import consoles, events
from .api.base import PREFIX
from .api.cancellation import PendingRequests
from .api.frame import FrameHandler
from .api.mcp import McpHandler
from .api.rest import RestHandler
from .api.tabs import TabHandler
from .discovery import PROJECT_KEY
from .documents.jupyter import Jupyter
from .models.base import now
from .record.location import find_paths
from .service import Service
from .settings import ExecAgentSettings


class ExecAgentApp(ExtensionApp, ExecAgentSettings):
    """The Jupyter Server extension. It adds the REST and MCP routes, and owns the `Service`."""

    name = "jupyter_exec_agent"

    @property
    def _server(self) -> Any:
        return self.serverapp

    def initialize_settings(self) -> None:
        server = self._server
        server.event_logger.register_event_schema(events.SCHEMA)
        paths = find_paths(self, _project_dir(server), self.log, server.root_dir)
        _announce_project(server, paths.root)
        config_files = [*server.loaded_config_files, *self.loaded_config_files]
        self._service = Service(
            self,
            paths,
            server.kernel_manager,
            Jupyter(server, paths.root),
            self.log,
            self._emit,
            config_files,
            lambda: server.port,
        )
        consoles.redirect_kernel_starts(server.session_manager, self._service)
        server.event_logger.add_listener(
            schema_id=ContentsManager.event_schema_id, listener=self._on_contents_event
        )
        self._heartbeat = PeriodicCallback(self._report_activity, 1000)

    def initialize_handlers(self) -> None:
        shared = {"service": self._service}
        self.handlers.append((f"/{PREFIX}(?:/.*)?", RestHandler, shared))
        for_mcp = {**shared, "requests": PendingRequests()}
        self.handlers.append(("/exec-agent/mcp/?", McpHandler, for_mcp))
        self.handlers.append(("/exec-agent/frame", FrameHandler))
        tabs = self._service.notebook_reader.tabs
        self.handlers.append(("/exec-agent/tabs", TabHandler, {"tabs": tabs}))

    async def _start_jupyter_server_extension(self, serverapp: ServerApp) -> None:
        self._heartbeat.start()
        self._service.notebook_reader.jupyter.start()
        await self._service.start()

    async def stop_extension(self) -> None:
        self._heartbeat.stop()
        await self._service.stop()

    def current_activity(self) -> bool:
        return self._service.is_busy

    def _report_activity(self) -> None:
        """Keep Jupyter's kernel culler and JupyterHub from taking a silent job for idleness."""
        server = self._server
        if self._service.is_busy:
            server.web_app.settings["exec_agent_last_activity"] = now()
        for kernel_id in self._service.busy_kernel_ids():
            if kernel_id in server.kernel_manager:
                server.kernel_manager.get_kernel(kernel_id).last_activity = now()

    async def _on_contents_event(self, logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        """What a person saves in Lab during a run is not that run's to undo."""
        if data.get("action") != "get":
            for path in filter(None, (data.get("path"), data.get("source_path"))):
                real = os.path.realpath(self._service.paths.root / path.lstrip("/"))
                self._service.note_write(Path(real), "human")

    def _emit(self, change: dict[str, Any]) -> None:
        self._server.event_logger.emit(schema_id=events.SCHEMA_ID, data=change)


def _announce_project(server: Any, root: Path) -> None:
    """Add the project to Jupyter's runtime file, by which the bridge and the client find it."""
    server_info = server.server_info
    server.server_info = lambda: {**server_info(), PROJECT_KEY: str(root)}


def _project_dir(server: Any) -> str:
    """The folder that Lab shows. A contents manager can be given one apart from the server's."""
    contents = server.contents_manager
    return str(contents.root_dir if isinstance(contents, FileContentsManager) else server.root_dir)
