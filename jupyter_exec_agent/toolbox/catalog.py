"""Lists and finds the tools that `allowed_tools` lets code use."""

import asyncio
import fnmatch
import importlib
import logging
import re
from typing import TYPE_CHECKING

from ..settings import ExecAgentSettings, Paths
from .config import configured_servers
from .scripts import script_tools
from .search import did_you_mean
from .tool import Tool, ToolFailure

if TYPE_CHECKING:
    from .mcp_server import McpServer


class Catalog:
    """The allowed tools from all sources: built-in ones, the owner's scripts and MCP servers."""

    def __init__(
        self, settings: ExecAgentSettings, paths: Paths, builtin: list[Tool], log: logging.Logger
    ) -> None:
        self._settings = settings
        self._root = paths.root
        self._builtin_tools = builtin
        self._log = log
        self._tools_dir = paths.named(settings.tools_dir)
        self._configs, self._config_problems = configured_servers(settings, paths)
        self._servers: dict[str, McpServer] = {}
        for problem in self._config_problems:
            log.warning("%s", problem)

    def allows(self, name: str) -> bool:
        allowed = self._settings.allowed_tools
        return allowed is None or any(fnmatch.fnmatchcase(name, pattern) for pattern in allowed)

    async def all_tools(self, warnings: list[str]) -> list[Tool]:
        """A source that fails is left out, and the reason is appended to `warnings`."""

        async def tools_or_warning(server: str) -> list[Tool]:
            try:
                return await self.server_tools(server)
            except ToolFailure as failure:
                warnings.append(str(failure))
                return []

        warnings += self._config_problems
        by_server = await asyncio.gather(*map(tools_or_warning, self._allowed_servers()))
        local = await self._local_tools(warnings)
        return [*local, *(tool for tools in by_server for tool in tools)]

    async def server_tools(self, name: str) -> list[Tool]:
        """The tools of one MCP server, which is started if need be."""
        server = await self._server(name)
        try:
            async with asyncio.timeout(self._settings.tool_timeout_secs):
                tools = await server.tools()
        except TimeoutError:
            raise ToolFailure(
                f"The MCP server {name!r} did not start within tool_timeout_secs."
            ) from None
        return [tool for tool in tools if self.allows(tool.name)]

    async def find(self, name: str) -> Tool:
        """Starts only the tool's own server, unless all are needed to suggest another name."""
        server = name.partition("/")[0] if "/" in name else None
        tools = await self.server_tools(server) if server else await self._local_tools([])
        for tool in tools:
            if tool.name == name:
                return tool
        if not server:
            tools = await self.all_tools([])
        suggestion = did_you_mean(name, (tool.name for tool in tools))
        raise ToolFailure(f"There is no tool {name!r}.{suggestion}")

    async def stop(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    async def _server(self, name: str) -> "McpServer":
        if name not in self._servers:
            known = self._allowed_servers()
            if name not in known:
                message = f"There is no server {name!r}.{did_you_mean(name, known)}"
                raise ToolFailure(" ".join([message, *self._config_problems]))
            # The MCP SDK takes a second to import.
            module = await asyncio.to_thread(importlib.import_module, ".mcp_server", __package__)
            server = module.McpServer(name, self._configs[name], self._root, self._log)
            self._servers.setdefault(name, server)  # another call may have got there meanwhile
        return self._servers[name]

    def _allowed_servers(self) -> list[str]:
        """The servers of which some tool could be allowed. The others are never started."""
        allowed = self._settings.allowed_tools
        return [
            server
            for server in self._configs
            if allowed is None or any(_could_match_server(pattern, server) for pattern in allowed)
        ]

    async def _local_tools(self, warnings: list[str]) -> list[Tool]:
        """The built-in tools and the scripts."""
        tools = {tool.name: tool for tool in self._builtin_tools}
        for script in await self._script_tools(warnings):
            if script.name in tools:
                warnings.append(
                    f"A script in tools_dir is not used: its name, {script.name}, is taken."
                )
            else:
                tools[script.name] = script
        return [tool for tool in tools.values() if self.allows(tool.name)]

    async def _script_tools(self, warnings: list[str]) -> list[Tool]:
        if not self._tools_dir:
            return []
        try:
            return await asyncio.to_thread(script_tools, self._tools_dir, warnings)
        except OSError as error:
            warnings.append(f"tools_dir cannot be read: {error.strerror}.")
            return []


def _could_match_server(pattern: str, server: str) -> bool:
    """Whether a pattern of `allowed_tools` could match a name of the form `server/tool`."""
    if "/" in pattern:
        return fnmatch.fnmatchcase(server, pattern.partition("/")[0])
    # A `*` matches a slash too, so `git*` allows `github/get_issue`.
    literal_prefix = re.split(r"[*?\[]", pattern)[0]
    return "*" in pattern and f"{server}/".startswith(literal_prefix)
