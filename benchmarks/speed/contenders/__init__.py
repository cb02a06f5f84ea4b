"""The ways to run code that are compared, each behind the same small contract."""

from .bare import BareKernel
from .contract import Contender, Session
from .mcp_server import JupyterMcpServer
from .nbmodel import Nbmodel
from .ours import OursOverMcp, OursOverRest
from .websocket_api import WebSocketApi

__all__ = [
    "BareKernel",
    "Contender",
    "JupyterMcpServer",
    "Nbmodel",
    "OursOverMcp",
    "OursOverRest",
    "Session",
    "WebSocketApi",
]

ALL: list[type[Contender]] = [
    BareKernel,
    WebSocketApi,
    OursOverRest,
    Nbmodel,
    OursOverMcp,
    JupyterMcpServer,
]
