"""Every message that the server and our code in the kernel exchange.

    server to kernel                                  kernel to server
    the argument of `install()`: InstallOptions
    execute_request, metadata[KEY]: RunSetup          execute_reply, metadata[KEY]: RunReport
    execute_request, metadata[KEY]: Query             execute_reply, metadata[KEY]: its answer
    ACKNOWLEDGE on the control channel                each output, metadata[KEY]: OutputMarks
    INTERRUPT_SUBSHELL on the control channel         a checkpoint's parts, on a Unix socket

An execute request with nothing under KEY is a person's. The user's code runs in the same process
as ours, so these types say what the server can expect of a kernel, not what it can trust.

Python 3.9 has no `NotRequired`, so a type with optional keys takes its other keys from a base.
"""

from __future__ import annotations

import struct
from typing import Any, Final, Literal, TypedDict

KEY: Final = "exec_agent"
"""The key of our data in the metadata of Jupyter messages."""

Header = dict[str, Any]
"""The header of a Jupyter message. An output's parent header names the request that caused it."""


class CheckpointFolders(TypedDict):
    """The folders that a kernel needs to know to save and restore."""

    workspace: str
    private: str
    lent: str
    """Where the server puts a checkpoint's blobs during a restore. The kernel can only read it."""


class InstallOptions(TypedDict):
    """The settings that a kernel gets once, when our code is installed in it."""

    crash_log: str | None
    """The folder of the crash log (see the end of this file). None for a remote kernel."""
    bytes_per_second: int
    """Maximum output bytes a second, to stay below a gateway's rate limit. 0: no throttling."""
    max_display_bytes: int
    """A larger format of a display is left out before it is sent."""
    packages: str | None
    """The folder for the environment that `%pip install` fills. None for a remote kernel."""
    library: str | None
    """The folder of the modules that stand alone. None for a remote kernel."""
    chart_scripts: str | None
    """The folder for copies of the scripts that draw charts. None for a remote kernel."""
    env: dict[str, str]
    """The session's environment variables."""
    checkpoints: CheckpointFolders | None
    """None for a remote kernel."""


# Checkpoints
#
# A checkpoint is a set of numbered parts, whose bytes mean nothing to the server. The kernel sends
# them as frames. Each is a FRAME (its kind, the part's number and a length) and that many bytes.

FRAME: Final = struct.Struct("<BII")
OPEN_PART: Final = 1
"""Its bytes are a `PartHeader` in JSON."""
PART_DATA: Final = 2
CLOSE_PART: Final = 3
START_AGAIN: Final = 4
BLOCK_BYTES: Final = 2**19
"""The length of each PART_DATA frame but a part's last."""
MAX_LISTED_NAMES: Final = 100


class PartHeader(TypedDict):
    """What the server needs to find the stored part that this one most likely repeats."""

    label: str
    size: int | None


class StoredPart(TypedDict):
    """A part is a blob, with some of its blocks replaced by other blobs."""

    number: int
    label: str
    size: int
    first_crc32: int
    """Of the first block of `blob`."""
    blob: str
    patches: list[tuple[int, str]]
    """The offset and the blob of each replacement."""


class MissingVariable(TypedDict):
    """A variable that a checkpoint does not have, or that a restore did not bring back."""

    name: str
    reason: str
    run_id: str | None
    kept: bool
    """Whether a restore found it still in the kernel, and left it as it was."""


class SaveArguments(TypedDict):
    """Asks for a checkpoint."""

    socket: str
    """Where to send the parts. The server closes the connection to stop the save."""
    max_bytes: int
    max_memory_bytes: int
    thorough: bool
    """Whether to try again the variables that failed before."""
    run_ids: dict[str, str]
    """The run of each recent cell of a person's, by its request's id."""
    recent_run_ids: list[str]
    """If the last code that ran is none of these, the server has yet to hear of it."""


class _RequiredSaveAnswer(TypedDict):
    outcome: Literal["saved", "stopped", "too_large"]


class SaveAnswer(_RequiredSaveAnswer, total=False):
    """The other keys are present if it was saved. Its lists are bounded."""

    manifest: int
    """The part from which a restore starts."""
    names: list[str]
    count: int
    missing: list[MissingVariable]


class CopyArguments(TypedDict):
    """Asks the kernel of a person's notebook for copies of some variables."""

    socket: str
    names: list[str]
    max_bytes: int


class _RequiredCopyAnswer(TypedDict):
    outcome: Literal["saved", "absent", "too_large"]


class CopyAnswer(_RequiredCopyAnswer, total=False):
    """It has `manifest` if they were saved, and the others if some were absent."""

    manifest: int
    absent: list[str]
    names: list[str]
    """The first of the `count` variables that there are."""
    count: int


class RestoreSetup(TypedDict):
    """The checkpoint that a run restores."""

    manifest: int | None
    """None for the state of a new kernel."""
    parts: list[StoredPart]
    partial: bool
    """Whether to leave out the objects of packages that have changed, and not to refuse."""


class RestoreReport(TypedDict):
    """What a restore brought back. Its lists are bounded."""

    names: list[str]
    count: int
    missing: list[MissingVariable]
    is_exact: bool
    """Whether all that the checkpoint has was loaded."""


# Runs

FIGURE_COPIES: Final = "saved-figures"
"""The folder in EXEC_OUTPUT_DIR for copies of figures that a run saved elsewhere."""


class NotebookSetup(TypedDict):
    """A run that takes place in a notebook's folder."""

    path: str
    is_start: bool
    """If not, it goes on in the folder where the notebook's last cell ended."""


class _RequiredRunSetup(TypedDict):
    env: dict[str, str]
    """The run's environment variables, among them EXEC_RUN_ID and EXEC_OUTPUT_DIR."""
    workspace: str
    """Where the kernel goes if its working directory has been deleted."""
    cwd: str | None
    """A working directory for this run only."""
    clean: bool
    """Whether shell code starts without the folder, exports and functions of earlier runs."""
    result_variable: str | None
    """The variable to report in place of the last expression, if the run assigns it."""
    max_result_bytes: int


class RunSetup(_RequiredRunSetup, total=False):
    """How to run an agent's code. It is the metadata of the execute request."""

    script: str
    """Shell code. The request's own code is then a `%%bash` cell that stands in for it."""
    list_files: int
    """List up to this many files of EXEC_OUTPUT_DIR. Set if the kernel is on another machine."""
    notebook: NotebookSetup
    """The person's notebook whose cell this is, or whose variables are copied."""
    restore: RestoreSetup
    """The request's own code is then a comment that says what is restored."""


class ErrorReport(TypedDict):
    """An exception, in plain text of bounded size."""

    type: str
    message: str
    traceback: str


class FileListing(TypedDict):
    """The files that a run on a remote kernel wrote, by path within its output folder."""

    sizes: dict[str, int]
    more: int
    """How many regular files are not in `sizes`, because of the limit."""
    skipped: list[tuple[str, str]]
    """Each name that cannot be copied, and why."""


class StaleModule(TypedDict):
    """A module whose file has changed since it was imported."""

    name: str
    is_test: bool
    """Whether pytest imported it."""
    is_installed: bool
    """Whether it is an installed package, and not the code's own."""


class RunReport(TypedDict, total=False):
    """How a run went. It is the metadata of the execute reply.

    The report on a person's cell has `streams` and `sequence`, and on a subshell's it is empty.
    """

    exit_code: int
    error: ErrorReport
    """Present if the run failed."""
    exited: bool
    """Whether the code ended by `sys.exit(0)` or the like, which is no failure."""
    json: str | None
    """The result as JSON text. None if it is not plain data, or is too large."""
    text: str
    """The result variable as text, if it has no JSON form."""
    text_for_model: str
    """The result as a model should read it, where its JSON or its plain text would mislead."""
    tables: dict[str, str]
    """The dense form for the text of each data frame that the code formatted."""
    stale_modules: list[StaleModule]
    modules_to_reload: list[str]
    """In order: the stale ones of the code's own, and those that copied names from them."""
    stale_names: list[tuple[str, str]]
    """Each variable that still holds a function or class of a reloaded module, and that module."""
    used_own_loop: bool
    """Whether the code ran an event loop of its own, which a stock kernel does not allow."""
    charts: dict[str, str]
    """A summary of each matplotlib figure that the run saved, by the file's real path."""
    same_images: list[list[str]]
    """Groups of SHA-256 hashes. Each is of the displays and files of one unchanged figure."""
    missing_glyphs: str
    """Characters that the run's charts have as boxes."""
    missing_fonts: str
    """Fonts that charts asked for and that are not installed. A kernel reports each once."""
    streams: str
    """What to tell the agent about standard streams that the code broke or left redirected."""
    sequence: int
    """The number of the last output message sent, so that the server can tell if any are lost."""
    files: FileListing
    """Present if the setup had `list_files`."""
    restored: RestoreReport
    """Present if the setup had `restore`, and that succeeded."""


# Queries

QueryName = Literal[
    "variables", "installed", "python", "last_run", "enter_workspace", "read", "write", "save"
]


class Query(TypedDict):
    """A call of one of our functions in the kernel. It is the metadata of a silent request.

    The reply's metadata is the answer, or a `QueryFailure`.

        query            arguments                  answer
        variables        none                       VariablesAnswer
        installed        none                       InstalledAnswer
        python           none                       PythonAnswer
        last_run         none                       LastRunAnswer
        enter_workspace  EnterWorkspaceArguments    EnterWorkspaceAnswer
        read             ReadArguments              ReadAnswer
        write            WriteArguments             WriteAnswer
        save             SaveArguments              SaveAnswer
    """

    query: QueryName
    arguments: dict[str, Any]


class QueryFailure(TypedDict):
    """The answer to a query that raised an exception or was interrupted."""

    failure: str


class _RequiredVariable(TypedDict):
    name: str
    type: str
    preview: str


class VariableInfo(_RequiredVariable, total=False):
    """One of the user's variables."""

    shape: list[int]
    size: int
    """In bytes."""


class VariablesAnswer(TypedDict):
    """The user's variables, sorted by name."""

    variables: list[VariableInfo]


class InstalledAnswer(TypedDict):
    """The installed packages, as the names of their `.dist-info` and `.egg-info` folders."""

    folders: list[str]


class PythonAnswer(TypedDict):
    """The real interpreter, and the folders of its packages in the order of the search."""

    executable: str
    site_folders: list[str]


class LastRunAnswer(TypedDict, total=False):
    """A remote kernel's last report, in case its reply was lost. Empty before the first run."""

    run_id: str
    report: RunReport


class EnterWorkspaceArguments(TypedDict):
    """Asks a remote kernel to choose its workspace, and to change to a folder in it."""

    cwd: str
    """Relative to the workspace."""


class EnterWorkspaceAnswer(TypedDict):
    """The folder on the kernel's machine that stands in for the server's workspace."""

    workspace: str


class ReadArguments(TypedDict):
    """Asks for `count` bytes of a file, from `offset`."""

    path: str
    offset: int
    count: int
    size: int
    """The file's size when it was listed. The hash covers that many bytes."""


class _RequiredReadAnswer(TypedDict):
    data: str
    """In base64."""


class ReadAnswer(_RequiredReadAnswer, total=False):
    """One chunk of a file."""

    sha256: str
    """Of the whole file. It comes with the first chunk only."""


class WriteArguments(TypedDict):
    """One chunk of a file to write."""

    path: str
    offset: int
    data: str
    """In base64."""
    sha256: str | None
    """Of the whole file. It comes with the last chunk only."""
    mode: int
    """The original's mode. Only its execute bits are copied."""


class WriteAnswer(TypedDict):
    """Empty: the chunk was written."""


# Output


class OutputMarks(TypedDict):
    """Counters for flow control and for noticing losses. They are an output message's metadata."""

    sequence: int
    """The message's number, counted from 1 over the kernel's life."""
    sent: int
    """The bytes sent so far, with a fixed overhead for each message. The server acknowledges it."""
    written: int | None
    """For a stream message, the bytes of that stream that have been sent, these included."""


class DisplayNotes(TypedDict, total=False):
    """What the kernel knows of a display. It is under KEY in the display's own metadata."""

    summary: str
    """One line about a matplotlib figure."""
    left_out: dict[str, int]
    """The size in bytes of each format that was too large to send, by MIME type."""


class WidgetCapture(TypedDict):
    """Under KEY in the content of an output that was made in an Output widget's `with` block."""

    widget: str
    """The widget's comm id."""


# Control messages. They get no reply.

ACKNOWLEDGE: Final = f"{KEY}_acknowledge"
INTERRUPT_SUBSHELL: Final = f"{KEY}_interrupt_subshell"


class Acknowledge(TypedDict):
    """The content of ACKNOWLEDGE. The kernel holds output back while too much is unacknowledged."""

    sent: int
    """From the `OutputMarks` of the latest message that has arrived."""


class InterruptSubshell(TypedDict):
    """The content of INTERRUPT_SUBSHELL."""

    msg_id: str
    """The execute request to interrupt."""


# The crash log is a folder from which the server reads the text that a dead kernel had not sent.
# It holds a named pipe for each stream, and the file "ring". That file has a slot for each stream:
# a little-endian count of the bytes written, and then a ring buffer with the last of them.

STREAMS: Final = ("stdout", "stderr")
RING_COUNT_BYTES: Final = 8
RING_BYTES: Final = 9 * 2**18
"""The publisher's window, and four of its messages more."""
RING_SLOT: Final = RING_COUNT_BYTES + RING_BYTES
