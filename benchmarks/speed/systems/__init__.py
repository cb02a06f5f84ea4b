"""The systems under test: the ways to run code that are compared, behind one interface."""

from .bare import BareKernel
from .base import Session, System
from .mcp_server import JupyterMcpServer
from .nbmodel import Nbmodel
from .ours import OursOverMcp, OursOverRest
from .websocket_api import WebSocketApi

__all__ = [
    "BareKernel",
    "JupyterMcpServer",
    "Nbmodel",
    "OursOverMcp",
    "OursOverRest",
    "Session",
    "System",
    "WebSocketApi",
]

ALL_SYSTEMS: list[type[System]] = [
    BareKernel,
    WebSocketApi,
    OursOverRest,
    Nbmodel,
    OursOverMcp,
    JupyterMcpServer,
]
