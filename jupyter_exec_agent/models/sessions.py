"""Sessions, and what the server offers them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from .base import Model, Page

SessionState = Literal["starting", "idle", "busy", "stopped", "closed"]


class Isolation(Model):
    backend: Literal["bubblewrap", "landlock", "none"]
    network: bool
    """Whether code can reach the network."""
    description: str
    """One line for people. It starts with "not confined" when nothing is enforced."""
    not_stopped: list[str] = Field(default_factory=list)
    """What code can still do."""


class Session(Model):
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
    notebook_path: str
    """From the server's `root_dir`."""
    artifact_dir: str
    run_count: int
    active_run_id: str | None
    stated_state: str | None
    """What its agent says that it is doing."""
    mail_count: int
    """Messages between it and the user."""
    created_at: datetime
    last_activity: datetime


class SessionList(Page):
    sessions: list[Session]


class Variable(Model):
    name: str
    type: str
    shape: list[int] | None = None
    size: int | None = None
    """In bytes. A container's items are not counted."""
    preview: str


class VariableList(Page):
    variables: list[Variable]


class Profile(Model):
    timeout_secs: float
    memory_bytes: int
    """How much memory a run may add."""


class ArtifactLimits(Model):
    max_file_bytes: int
    max_total_bytes_per_run: int
    max_files_per_run: int


class Provider(Model):
    """What holds for the sessions of one provider."""

    kernel_name: str
    display_name: str
    language: str
    remote: bool
    """Whether code may see none of this server's files, packages and hardware."""
    isolation: Isolation
    tools: bool
    """Whether code can call tools."""
    memory_limits: bool
    """Whether this server enforces its limits on memory and processes. Timeouts always hold."""
    output_files: bool
    """Whether files in `EXEC_OUTPUT_DIR` and summaries are collected. Displays always are."""


class Info(Model):
    enabled: bool
    version: str
    default_provider: str
    providers: dict[str, Provider]
    """Those whose kernel is installed. The figures below describe this server's machine."""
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
    profiles: dict[str, Profile]
    artifact_limits: ArtifactLimits
    artifact_root_relative: str
    sandbox_dir: str
    """The workspace, as an absolute path. Code starts there and may write there."""
    workspace_path: str | None
    """The workspace from the server's `root_dir`. Null if it lies elsewhere."""
    project_dir: str
    """The server's `root_dir`, as an absolute path. Code may read it."""
    isolation: Isolation
    """That of the default provider."""
    agent_model: str | None
    """The model of `agent_run`, if one is set."""
    python_version: str
    packages: dict[str, str]
    cpus: int
    memory_bytes: int
    gpus: list[str]
