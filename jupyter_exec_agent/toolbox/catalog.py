"""The tools that code may see. One that `allowed_tools` leaves out is not among them."""

import asyncio
import fnmatch
import importlib
import logging
import re
from typing import TYPE_CHECKING

from ..settings import ExecAgentSettings, Paths
from .config import configured_servers
from .scripts import script_tools
from .search import nearest
from .tool import Tool, ToolFailure

if TYPE_CHECKING:
    from .servers import McpServer


class Catalog:
    def __init__(
        self, settings: ExecAgentSettings, paths: Paths, builtins: list[Tool], log: logging.Logger
    ) -> None:
        self._settings, self._paths, self._builtins, self._log = settings, paths, builtins, log
        self._configs, self._problems = configured_servers(settings, paths)
        self._servers: dict[str, McpServer] = {}
        self._scripts = paths.named(settings.tools_dir)
        for problem in self._problems:
            log.warning("%s", problem)

    def allows(self, name: str) -> bool:
        allowed = self._settings.allowed_tools
        return allowed is None or any(fnmatch.fnmatchcase(name, pattern) for pattern in allowed)

    async def all(self, warnings: list[str]) -> list[Tool]:
        """A source that fails is left out, with a warning."""

        async def despite_failure(server: str) -> list[Tool]:
            try:
                return await self.of_server(server)
            except ToolFailure as failure:
                warnings.append(str(failure))
                return []

        warnings += self._problems
        listed = await asyncio.gather(*map(despite_failure, filter(self._may_offer, self._configs)))
        return [*await self._local(warnings), *(tool for tools in listed for tool in tools)]

    async def of_server(self, name: str) -> list[Tool]:
        if name not in self._configs or not self._may_offer(name):
            known = filter(self._may_offer, self._configs)
            raise ToolFailure(
                " ".join([f"There is no server {name!r}.{nearest(name, known)}", *self._problems])
            )
        if name not in self._servers:
            module = await asyncio.to_thread(importlib.import_module, ".servers", __package__)
            self._servers.setdefault(
                name, module.McpServer(name, self._configs[name], self._paths.root, self._log)
            )
        try:
            async with asyncio.timeout(self._settings.tool_timeout_secs):
                return [
                    tool for tool in await self._servers[name].tools() if self.allows(tool.name)
                ]
        except TimeoutError:
            raise ToolFailure(
                f"The MCP server {name!r} did not start within tool_timeout_secs."
            ) from None

    async def find(self, name: str) -> Tool:
        """It starts only the server that the name points to, unless it has to suggest another."""
        server = name.partition("/")[0] if "/" in name else None
        for tool in await (self.of_server(server) if server else self._local([])):
            if tool.name == name:
                return tool
        others = await (self.of_server(server) if server else self.all([]))
        raise ToolFailure(
            f"There is no tool {name!r}.{nearest(name, (tool.name for tool in others))}"
        )

    async def stop(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    def _may_offer(self, server: str) -> bool:
        """Whether any tool of a server can be allowed. If not, it is never started."""
        allowed = self._settings.allowed_tools
        return allowed is None or any(
            fnmatch.fnmatchcase(server, pattern.partition("/")[0])
            if "/" in pattern
            else "*" in pattern and f"{server}/".startswith(re.split(r"[*?\[]", pattern)[0])
            for pattern in allowed
        )

    async def _local(self, warnings: list[str]) -> list[Tool]:
        tools = {tool.name: tool for tool in self._builtins}
        try:
            folder = self._scripts
            for tool in await asyncio.to_thread(script_tools, folder, warnings) if folder else []:
                if tools.setdefault(tool.name, tool) is not tool:
                    warnings.append(
                        f"A script in tools_dir is not used: its name, {tool.name}, is taken."
                    )
        except OSError as error:
            warnings.append(f"tools_dir cannot be read: {error.strerror}.")
        return [tool for tool in tools.values() if self.allows(tool.name)]
