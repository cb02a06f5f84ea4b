"""Every setting, apart from the application so that any layer can read them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pydantic
from jupyter_core.paths import jupyter_data_dir
from traitlets import (
    Bool,
    Dict,
    Enum,
    Float,
    Int,
    List,
    TraitError,
    Unicode,
    Union,
    default,
    validate,
)
from traitlets.config import Configurable

from . import cgroups
from .models import Profile

KiB, MiB, GiB = 2**10, 2**20, 2**30

DEFAULT_PROFILES = {
    "quick": {"timeout_secs": 5, "memory_bytes": 256 * MiB},
    "default": {"timeout_secs": 30, "memory_bytes": 1 * GiB},
    "analysis": {"timeout_secs": 120, "memory_bytes": 4 * GiB},
    "extended": {"timeout_secs": 300, "memory_bytes": 8 * GiB},
}

_COMMAND = r"(?:^|[;&|(`{]|\b(?:then|do|else)\b)[ \t]*(?:sudo[ \t]+)?\\?(?:/\S*/)?"
_ARGUMENTS = r"(?:[ \t]+[^\s;&|]+)*?"
DEFAULT_DENY_PATTERNS = {
    "recursive removal of /, ~, . or *": (
        rf"{_COMMAND}rm(?={_ARGUMENTS}[ \t]+(?:-[a-zA-Z]*[rR][a-zA-Z]*|--recursive)\b)"
        rf"{_ARGUMENTS}[ \t]+[\"']?(?:/|~|\.\.?|\*|\$HOME|\$\{{HOME\}})"
        r"[\"']?/?\*?[\"']?(?=$|[\s;&|)])"
    ),
    "fork bomb": r"(?<![\w:])([\w:]+)\s*\(\s*\)\s*\{\s*\1\s*\|\s*\1\s*&",
    "mkfs": rf"{_COMMAND}mkfs(?:\.\w+)?(?=$|\s)",
    "eval of a variable": rf"{_COMMAND}eval[ \t]+\"?\$\{{?\w",
}


def machine_memory() -> int:
    """The machine's memory, or its cgroup's limit if that is lower."""
    total = int(psutil.virtual_memory().total)
    return min(total, cgroups.memory_limit() or total)


class ExecAgentSettings(Configurable):
    """The traits of `ExecAgentApp`."""

    enabled = Bool(True, config=True, help="Whether agents may run code and write files.")

    sandbox_dir = Unicode(
        "agent-workspace",
        config=True,
        help="The workspace, from `root_dir`. With `.`, agents work in the project itself.",
    )
    notebook_dir = Unicode(
        "agent-notebooks", config=True, help="Where recorded notebooks go, from `root_dir`."
    )
    state_dir = Unicode(
        "",
        config=True,
        help="Where the record is stored. By default, a folder for each project under "
        "Jupyter's data folder, which follows the project when it is renamed or moved.",
    )

    default_provider = Unicode(
        "local", config=True, help="The provider of a session that names none."
    )
    providers = Dict(
        value_trait=Unicode(),
        config=True,
        help="Further ways to start a kernel: a provider's name, and its kernelspec's name.",
    )
    gateway_bytes_per_second = Int(
        600_000,
        min=0,
        config=True,
        help="The pace of printed text on a gateway, which drops what passes its rate limit. "
        "0: no pace.",
    )
    local_python_mode = Enum(
        ["persistent", "subprocess"],
        "persistent",
        config=True,
        help="With `subprocess`, each run of a local Python session gets a clean interpreter.",
    )
    max_sessions = Int(32, min=1, config=True, help="How many sessions may have a kernel at once.")
    session_idle_secs = Float(
        7200, min=0, config=True, help="An idle session's kernel is stopped after this. 0: never."
    )
    warm_kernels = Int(
        2, min=0, config=True, help="How many kernels are kept ready once an agent has called."
    )
    preload = List(Unicode(), config=True, help="Modules that warm kernels import while they wait.")

    default_run_timeout_secs = Float(
        600, min=0.001, config=True, help="The timeout of a run that names none."
    )
    max_wall_secs = Float(
        86400, min=0.001, config=True, help="The longest timeout, and a job's default timeout."
    )
    default_wait_secs = Float(
        45, min=0, config=True, help="How long a call waits before its run goes on as a job."
    )
    interrupt_grace_secs = Float(
        3, min=0, config=True, help="How long interrupted code has to stop before it is killed."
    )

    max_output_bytes = Int(
        16 * KiB, min=1, config=True, help="Text in a reply. A run may ask for up to 1 MiB."
    )
    max_log_bytes = Int(
        256 * MiB,
        min=4 * KiB,
        config=True,
        help="A run's log, for each stream. Past it, the head and the tail are kept.",
    )
    max_code_bytes = Int(1 * MiB, min=1, config=True, help="The code of one run.")
    max_upload_bytes = Int(512 * MiB, min=1, config=True, help="One uploaded file.")
    artifact_max_file_bytes = Int(
        32 * MiB, min=0, config=True, help="One attachment that the server writes."
    )
    artifact_max_total_bytes_per_run = Int(
        128 * MiB, min=0, config=True, help="All attachments that the server writes for one run."
    )
    artifact_max_files_per_run = Int(200, min=0, config=True, help="Attachments of one run.")
    preview_max_bytes = Int(
        5 * MiB, min=0, config=True, help="An output that is embedded. A larger one is a link."
    )
    summary_max_bytes = Int(
        1 * MiB,
        min=0,
        config=True,
        help="A Markdown summary that is shown. A larger one is a link.",
    )

    isolation = Enum(
        ["auto", "required", "bubblewrap", "landlock", "none"],
        "auto",
        config=True,
        help="`auto` takes bubblewrap, else Landlock, else runs unconfined and says so. "
        "`required`, `bubblewrap` and `landlock` refuse to run unconfined.",
    )
    allow_network = Bool(False, config=True, help="Whether confined code may use the network.")
    read_paths = List(Unicode(), config=True, help="Further paths that confined code may read.")
    write_paths = List(Unicode(), config=True, help="Further paths that confined code may write.")
    pass_env = List(
        Unicode(),
        config=True,
        help="Further variables of the server's environment that code sees. `*` is a wildcard.",
    )
    allowed_commands = List(
        Unicode(),
        default_value=None,
        allow_none=True,
        config=True,
        help="The only programs that code may start, besides its interpreter and bash. "
        "By default, all. Needs Landlock.",
    )
    deny_patterns = Dict(
        value_trait=Unicode(),
        default_value=DEFAULT_DENY_PATTERNS,
        config=True,
        help="Shell code that is refused before it runs: a rule's name and its regular expression.",
    )
    max_memory_bytes = Int(
        min=1,
        config=True,
        help="Memory of one session's processes. By default, half of the machine or its cgroup.",
    )
    max_processes = Int(512, min=1, config=True, help="Processes of one session.")
    profiles = Dict(
        default_value=DEFAULT_PROFILES,
        config=True,
        help="Named limits for a run: `timeout_secs`, and the `memory_bytes` that it may add. "
        "They are added to the built-in four.",
    )

    mcp_servers = Union(
        [Dict(), Unicode()],
        default_value={},
        config=True,
        help="MCP servers whose tools code may call: the usual `mcpServers` object, or the path "
        "of a file that holds it.",
    )
    tools_dir = Unicode("", config=True, help="A folder of executable scripts that code may call.")
    skills_dir = Unicode("", config=True, help="A folder of skills, each a folder with a SKILL.md.")
    allowed_tools = List(
        Unicode(),
        default_value=None,
        allow_none=True,
        config=True,
        help="The only tools that code may call. `*` is a wildcard. By default, all.",
    )
    tool_timeout_secs = Float(120, min=0.001, config=True, help="How long a tool has to answer.")

    agent_model = Unicode(
        "",
        config=True,
        help="The model of `agent_run`: `provider:model`, or a bare name with `agent_base_url`.",
    )
    agent_base_url = Unicode(
        "", config=True, help="The URL of an OpenAI-compatible chat-completions server."
    )
    agent_reply_timeout_secs = Float(
        300,
        min=0.001,
        config=True,
        help="How long the model has for one reply before it is asked again.",
    )

    @default("max_memory_bytes")
    def _half_of_the_memory(self) -> int:
        return machine_memory() // 2

    @validate("profiles")
    def _check_profiles(self, proposal: dict[str, Any]) -> dict[str, Any]:
        try:
            pydantic.TypeAdapter(dict[str, Profile]).validate_python(proposal["value"])
        except pydantic.ValidationError as error:
            raise TraitError(f"ExecAgentApp.profiles: {error}") from None
        return {**DEFAULT_PROFILES, **proposal["value"]}

    def named_profiles(self) -> dict[str, Profile]:
        return {name: Profile(**limits) for name, limits in self.profiles.items()}


@dataclass(frozen=True)
class Paths:
    """The folders that the settings name, as absolute paths without symlinks."""

    root: Path
    workspace: Path
    notebooks: Path
    state: Path

    @classmethod
    def of(cls, settings: ExecAgentSettings, root_dir: str | Path) -> "Paths":
        """A default `state` is by the path alone. `record.location` finds the project's own."""
        root = Path(root_dir).resolve()

        def place(path: str | Path) -> Path:
            return (root / Path(path).expanduser()).resolve()

        state = (
            settings.state_dir or data_dir() / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        )
        return cls(root, place(settings.sandbox_dir), place(settings.notebook_dir), place(state))

    def named(self, setting: str) -> Path | None:
        """The place that a setting names, if it is set."""
        return (self.root / Path(setting).expanduser()).resolve() if setting else None


def data_dir() -> Path:
    return Path(jupyter_data_dir()).resolve() / "exec-agent"
