"""A typed Python client. A refused call raises an exception from `jupyter_exec_agent.errors`."""

from ..address import auth_headers as auth_headers
from .access import Access
from .client import Client
from .session import RestoreOptions, RunOptions, Session

__all__ = ["Access", "Client", "RestoreOptions", "RunOptions", "Session"]
