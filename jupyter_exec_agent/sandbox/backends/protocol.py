"""What every sandbox back end provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from ..policy import Policy

BackendName = Literal["bubblewrap", "landlock", "none"]

FindProgram = Callable[[str], str | None]
"""Like `shutil.which`, but it skips the folders that confined code can write."""

LandlockRule = tuple[str, str]
"""A kind of access and a path. `launcher.py` defines the kinds."""

USE_LINUX = "Run Jupyter on Linux: in a container, a virtual machine or WSL 2."


@dataclass(frozen=True)
class Restrictions:
    """What the launcher applies to the kernel's process, just before it starts the kernel."""

    landlock_rules: Sequence[LandlockRule] | None = None
    seccomp_filter: bytes = b""


class SandboxBackend(Protocol):
    """One way to enforce a `Policy`. A back end holds no state.

    A kernel is started as `COMMAND_PREFIX python launcher.py PLAN`. A back end can confine it from
    outside with `command_prefix`, from inside with `restrictions`, or both.

    To add a back end:

    1. Write a class with these members, in a new file in this folder.
    2. Put it in the table in `__init__.py`, in order of preference.
    3. Add its name to `BackendName`, to `models.Isolation.backend` and to the `isolation` setting.
    4. Describe it in that setting's help and in `docs/security.md`.
    5. Run `python -m tests.public.surface` and `python scripts/reference.py`.

    The server, `jupyter exec-agent doctor` and the tests in `tests/sandbox/` then take it from the
    table. A few of those tests state how back ends differ, and need a case for the new one. If the
    server needs to tell back ends apart, add a member here. It compares no name but "none".
    """

    name: BackendName
    """As in the `isolation` setting, the API and the record."""
    title: str
    """The name as it is written in a sentence."""
    confines: bool
    """False only for the back end that enforces nothing."""
    has_own_network: bool
    """Whether a kernel without network access still has a loopback interface of its own."""
    grants_only: bool
    """Whether its rules can only grant access to a whole tree, and never take any away.

    It then cannot protect anything inside a writable folder. It hides an entry of a readable
    folder by granting the others one by one, so the hidden one can still be listed, and one that
    is added later cannot be read.
    """

    def missing_requirement(self, find_program: FindProgram) -> str | None:
        """What this machine lacks, if that is known without running anything."""

    def status(self) -> str:
        """What `doctor` says when the back end works."""

    def remedy(self) -> str:
        """What `doctor` advises when it does not."""

    def not_stopped(self, policy: Policy, project: Path) -> list[str]:
        """A sentence for each thing that code can still do. They are stored in the record."""

    def prepare_server(self) -> None:
        """Protect the server's own process. Called before each kernel starts."""

    def command_prefix(
        self, policy: Policy, private: Path, cwd: Path, find_program: FindProgram
    ) -> list[str]:
        """The command that runs the launcher. `private` is the kernel's own folder."""

    def read_only_prefix(self, find_program: FindProgram) -> list[str]:
        """The command that runs a program with all files on read-only mounts.

        It is empty for a back end that does not rely on mounts.
        """

    def restrictions(self, policy: Policy, private: Path) -> Restrictions:
        """What the launcher is to apply."""
