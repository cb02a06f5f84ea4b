"""The table of sandbox back ends. `SandboxBackend` says how to add one."""

from ...models import Isolation
from .bubblewrap import Bubblewrap
from .landlock import Landlock
from .protocol import SandboxBackend
from .unconfined import Unconfined

# In order of preference: isolation = "auto" takes the first that works.
_TABLE: tuple[SandboxBackend, ...] = (Bubblewrap(), Landlock(), Unconfined())

BACKENDS: dict[str, SandboxBackend] = {backend.name: backend for backend in _TABLE}
CONFINING_BACKENDS = {name: backend for name, backend in BACKENDS.items() if backend.confines}


def backend_of(isolation: Isolation) -> SandboxBackend:
    return BACKENDS[isolation.backend]


def is_confined(isolation: Isolation) -> bool:
    return backend_of(isolation).confines
