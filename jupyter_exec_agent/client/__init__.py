"""A typed Python client. A refused call raises an exception from `jupyter_exec_agent.errors`."""

from .access import Access
from .client import Client
from .client import auth_headers as auth_headers
from .session import RestoreOptions, RunOptions, Session

__all__ = ["Access", "Client", "RestoreOptions", "RunOptions", "Session"]
