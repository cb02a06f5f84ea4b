"""Sessions, and the server's capabilities."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from .base import Model, Page
from .checkpoints import Checkpoint, Restore
from .runs import Notice

SessionState = Literal["starting", "idle", "busy", "stopped", "closed"]


class Isolation(Model):
    """How the sandbox confines code."""

    backend: Literal["bubblewrap", "landlock", "none"]
    network: bool
    """Whether code can reach the whole network. Granted hosts do not count."""
    description: str
    """One line for people. It starts with "not confined" when nothing is enforced."""
    not_stopped: list[str] = Field(default_factory=list)
    """What the sandbox does not prevent."""


class Session(Model):
    """A series of runs that share a kernel and are recorded in one notebook."""

    session_id: str
    name: str | None
    language: str
    provider: str
    kernel_name: str
    kernel_id: str | None
    """The kernel's id in Jupyter's own API. Null while the session has no kernel."""
    state: SessionState
    state_reason: str | None
    """Why it is still starting, or why it has stopped."""
    remote: bool
    """Whether its kernel is on a gateway, or has a provisioner of its own."""
    isolation: Isolation
    cwd: str
    """Relative to the workspace or, with `project`, to the project."""
    project: bool = False
    """Whether it works in the project's folder."""
    interpreter: str | None = None
    """With `project`: a line on which Python or kernelspec it has."""
    notebook_path: str
    """Relative to the server's `root_dir`."""
    artifact_dir: str
    run_count: int
    active_run_id: str | None
    stated_state: str | None
    """What the agent says it is doing, as set with the `set_state` tool."""
    mail_count: int
    """The number of messages between the session and the user."""
    created_at: datetime
    last_activity: datetime
    can_checkpoint: bool = False
    """Whether its variables can be saved and restored."""
    restorable: Checkpoint | None = None
    """After a kernel was lost: what a restore without arguments would bring back."""
    fork_of: str | None = None
    """The session that it was forked from, whose record may have been deleted since."""
    forked_after_run_id: str | None = None
    """The last run of that session that it descends from."""
    grants: list[str] = Field(default_factory=list)
    """The kind and target of each grant that it has, its own or the project's."""
    restore: Restore | None = None
    """Only in the reply that made a fork."""
    notices: list[Notice] = Field(default_factory=list)
    """Only in the reply that made it."""


class SessionList(Page):
    """A page of sessions."""

    sessions: list[Session]


class SessionStorage(Model):
    """The size of what is removed with a session's record."""

    record_bytes: int
    """Its code, logs and outputs in the store, without the store's indexes."""
    notebook_bytes: int
    attachment_bytes: int
    attachment_count: int
    checkpoint_bytes: int = 0
    """Its checkpoints and file history, without what other sessions need too."""
    total_bytes: int


class Variable(Model):
    """A variable in a Python session."""

    name: str
    type: str
    shape: list[int] | None = None
    size: int | None = None
    """In bytes. A container's items are not counted."""
    preview: str


class VariableList(Page):
    """A page of variables."""

    variables: list[Variable]
    hint: str | None = None
    """Why there are none, if the session has no kernel."""


class Profile(Model):
    """Named limits on a run's time and memory."""

    timeout_secs: float
    memory_bytes: int
    """How much memory a run may use beyond what the session used when the run began."""


class ArtifactLimits(Model):
    """Limits on the size and number of attachments."""

    max_file_bytes: int
    max_total_bytes_per_run: int
    max_files_per_run: int


class Provider(Model):
    """A named way to start kernels, and what its sessions support."""

    kernel_name: str
    display_name: str
    language: str
    remote: bool
    """True if code may be running elsewhere, without this server's files, packages or hardware."""
    isolation: Isolation
    tools: bool
    """Whether code can call tools."""
    memory_limits: bool
    """Whether this server enforces its limits on memory and processes. Timeouts always apply."""
    output_files: bool
    """Whether files in `EXEC_OUTPUT_DIR` and summaries are collected. Displays always are."""
    checkpoints: bool = False
    """Whether variables can be saved, restored and forked. That takes a local Python kernel."""


class Info(Model):
    """The server's limits, languages, packages, hardware and isolation."""

    enabled: bool
    version: str
    default_provider: str
    providers: dict[str, Provider]
    """Providers whose kernel is installed. The other fields describe this server's machine."""
    languages: list[str]
    local_python_mode: Literal["persistent", "subprocess"]
    max_output_bytes: int
    max_wall_secs: float
    default_run_timeout_secs: float
    default_wait_secs: float
    timeout_policy: str
    max_sessions: int
    max_memory_bytes: int
    max_processes: int
    auto_checkpoint_max_bytes: int = 0
    """0 if no checkpoints are taken unasked."""
    history_max_bytes: int = 0
    """The disk space that all checkpoints and file history may take."""
    allow_access_requests: bool = False
    """Whether an agent can ask the person for hosts, packages and folders."""
    allowed_hosts: list[str] = Field(default_factory=list)
    """Code reaches these without asking."""
    allowed_packages: list[str] = Field(default_factory=list)
    """A request for these is approved at once."""
    profiles: dict[str, Profile]
    artifact_limits: ArtifactLimits
    artifact_root_relative: str
    sandbox_dir: str
    """The workspace, as an absolute path. Code starts there and may write there."""
    workspace_path: str | None
    """The workspace, relative to the server's `root_dir`. Null if it is outside `root_dir`."""
    project_dir: str
    """The server's `root_dir`, as an absolute path. Code may read it."""
    isolation: Isolation
    """The default provider's isolation."""
    agent_model: str | None
    """The model that `agent_run` uses, if one is set."""
    python_version: str
    packages: dict[str, str]
    cpus: int
    memory_bytes: int
    gpus: list[str]
