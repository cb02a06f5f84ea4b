"""Formats replies as compact text for MCP. The text holds all that a model needs to continue."""

import json
import posixpath
import re
from functools import singledispatch

from pydantic import BaseModel, JsonValue

from .. import models
from ..access.wording import describe_request
from ..checkpoints.wording import describe_missing, short_list
from ..models.base import Page
from ..outputs.bounds import one_line
from ..runs.output.displays import described
from ..settings import GiB

_MAX_ERROR_CHARS = 300
# A shorter time tells a model nothing that it would act on.
_MIN_SHOWN_DURATION_MS = 1000
_MAX_SHOWN_FILES = 10
_OTHER_AUTHORS = {"agent": "another session", "human": "a person", "unknown": "someone else"}


@singledispatch
def as_text(reply: BaseModel) -> str:
    """JSON, unless a function below is registered for the reply's type."""
    return reply.model_dump_json(exclude_none=True)


def as_brief_text(reply: BaseModel) -> str:
    """Like `as_text`, but omits the run's id if it only printed, as there is nothing to fetch."""
    if isinstance(reply, models.Run) and reply.status == "completed" and reply.result is None:
        extras = (reply.stderr, reply.truncated, reply.attachments, reply.notices, reply.summaries)
        if not any(extras) and not reply.changes:
            return f"completed\n{reply.stdout}".rstrip()
    return as_text(reply)


def fenced(code: str, language: str = "") -> str:
    """Its fence is longer than any in the code."""
    fence = max(re.findall(r"`{3,}", code), key=len, default="``") + "`"
    return f"{fence}{language}\n{code}\n{fence}"


def _sections(*parts: tuple[str, str | None]) -> list[str]:
    return [f"{title}:\n{text.rstrip()}" for title, text in parts if text]


def notice_lines(notices: list[models.Notice]) -> list[str]:
    return [f"notice {notice.code}: {notice.message}" for notice in notices]


def _result_text(result: JsonValue) -> str | None:
    if result is None or isinstance(result, str):
        return result
    return json.dumps(result, ensure_ascii=False)


def _without_file_lines(text: str | None, run: models.Run | models.PythonResult) -> str | None:
    """A value that became a file stands as that file's line, which the attachments have too."""
    for attachment in run.attachments:
        text = text and text.replace(described(attachment), "")
    return text if text and text.strip("\n") else None


@as_text.register
def _attachment_as_text(attachment: models.Attachment) -> str:
    if attachment.same_as:
        return f"{attachment.path} (the same picture as {posixpath.basename(attachment.same_as)})"
    return f"{attachment.path} ({attachment.summary})"


def _closing_lines(run: models.Run | models.PythonResult) -> list[str]:
    lines = notice_lines(run.notices)
    if run.status in ("queued", "running"):
        arguments = f'job_id="{run.run_id}", since="{run.cursor}", wait_secs=45'
        lines.append(f"It has not ended. Call execution_job_result({arguments}).")
    changes = list(map(_change_as_text, run.changes))
    if more := run.change_count - len(changes):
        changes.append(f"and {more:,} more")
    attachments = "\n".join(map(as_text, run.attachments))
    return _sections(("attachments", attachments), ("changes", "\n".join(changes))) + lines


def _path_as_text(file: models.ChangedPath) -> str:
    """A name can hold a line break, with which it could pass for another line of the reply."""
    path = file.path if file.path.isprintable() else ascii(file.path)
    return f"{path} (project)" if file.root == "project" else path


def _change_as_text(change: models.Change) -> str:
    not_kept = ", earlier content not kept" if change.not_kept else ""
    doubt = f", perhaps by {_OTHER_AUTHORS[change.also_by]}" if change.also_by else ""
    return f"{change.kind} {_path_as_text(change)}{not_kept}{doubt}"


def _headline(status: models.Status) -> str:
    headline = f"{status.run_id} {status.status}"
    if status.duration_ms is not None and status.duration_ms >= _MIN_SHOWN_DURATION_MS:
        preposition = "in" if status.terminal else "for"
        headline += f" {preposition} {status.duration_ms / 1000:.2f} s"
    return headline


@as_text.register
def _run_as_text(run: models.Run) -> str:
    headline = _headline(run)
    if run.exit_code and run.status == "failed":
        headline += f", exit code {run.exit_code}"
    if run.state_lost:
        headline += ", variables not kept"
    body = _sections(
        ("stdout", run.stdout),
        ("stderr", run.stderr),
        ("result", _without_file_lines(_result_text(run.result), run)),
        ("error", run.error.as_text() if run.error else None),
    )
    if run.summaries:
        body.append(f"summaries collected: {', '.join(run.summaries)}")
    return "\n".join([headline, *body, *_closing_lines(run)])


@as_text.register
def _python_result_as_text(run: models.PythonResult) -> str:
    body = _sections(
        ("output", _without_file_lines(run.output, run)),
        ("result", _without_file_lines(_result_text(run.result), run)),
        ("error", run.error),
    )
    return "\n".join([f"{run.run_id} {run.status}", *body, *_closing_lines(run)])


@as_text.register
def _status_as_text(status: models.Status) -> str:
    latest = f" | last line: {status.last_line}" if status.last_line else ""
    who = " (run by a person)" if status.actor == "human" else ""
    if status.undone_by:
        who += f" (undone by {status.undone_by})"
    error = f" | {one_line(status.error.as_text(), _MAX_ERROR_CHARS)}" if status.error else ""
    if status.code is None:
        return f"{_headline(status)}{who}: {status.description or status.first_line}{latest}{error}"
    about = f": {status.description}" if status.description else ""
    code = fenced(status.code.rstrip(), status.language)
    return f"{_headline(status)}{who}{about}{latest}{error}\n{code}"


@as_text.register
def _session_as_text(session: models.Session) -> str:
    name = f" named {session.name!r}" if session.name else ""
    notebook = f"notebook {session.notebook_path} in the project"
    if session.state == "closed":
        return f"{session.session_id}{name}: closed, {session.run_count} runs, {notebook}"
    active = f", running {session.active_run_id}" if session.active_run_id else ""
    stated = f" ({session.stated_state})" if session.stated_state else ""
    reason = f" ({session.state_reason})" if session.state_reason else ""
    fork = f", fork of {session.fork_of}" if session.fork_of else ""
    lost = ", has lost variables that execution_restore brings back" if session.restorable else ""
    interpreter = f" with {session.interpreter}" if session.interpreter else ""
    project = f", in the project{interpreter}" if session.project else ""
    granted = f", granted {short_list(session.grants)}" if session.grants else ""
    line = (
        f"{session.session_id}{name}: {session.state}{reason}{stated}{active}, {session.language}, "
        f"{session.run_count} runs{fork}{lost}{project}, "
        f"{session.isolation.description}{granted}, {notebook}"
    )
    restored = _restored_lines(session.restore) if session.restore else []
    return "\n".join([line, *restored, *notice_lines(session.notices)])


@as_text.register
def _checkpoint_as_text(checkpoint: models.Checkpoint) -> str:
    name = f" named {checkpoint.name!r}" if checkpoint.name else ""
    lines = [
        f"{checkpoint.checkpoint_id}{name}: {checkpoint.variable_count} variables, "
        f"{checkpoint.size_bytes:,} bytes",
        describe_missing(checkpoint.missing, "saved"),
    ]
    if checkpoint.replaced:
        lines.append(f"It takes the name from {checkpoint.replaced}, which may now be removed.")
    return "\n".join(filter(None, lines))


@as_text.register
def _restore_as_text(restore: models.Restore) -> str:
    lines = _restored_lines(restore) if restore.has_variables else ["Variables were not changed."]
    has_files = restore.file_counts is not None
    if restore.undone:
        undone = short_list(restore.undone, restore.undone_count)
        if has_files:
            lines.append(f"Undone in the variables: {undone}.")
        else:
            lines.append(f"Undone: {undone}. Files that they wrote stay, without files=true.")
    if restore.file_counts is not None:
        lines += _reverted_lines(restore.files, restore.file_counts)
    has_reverted = any(f.outcome == "reverted" or f.partly_reverted for f in restore.files)
    if not (restore.has_variables or has_reverted or "reverted" in (restore.file_counts or {})):
        return "\n".join(lines)
    if restore.can_undo:
        arguments = ", files=true" if has_files else ""
        lines.append(f'To undo this restore, pass before_run="{restore.run_id}"{arguments}.')
    else:
        lines.append("This restore cannot be undone: the state before it was not saved.")
    return "\n".join(lines)


def _reverted_lines(
    files: list[models.RevertedFile], counts: dict[models.RevertOutcome, int]
) -> list[str]:
    reverted = [_path_as_text(file) for file in files if file.outcome == "reverted"]
    lines = [f"Files reverted: {short_list(reverted, counts.get('reverted')) or 'none'}"]
    left = [file for file in files if file.outcome != "reverted"][:_MAX_SHOWN_FILES]
    lines += [
        f"{file.outcome}, {'reverted in part' if file.partly_reverted else 'left as it is'}: "
        f"{_path_as_text(file)}. {file.reason}"
        for file in left
    ]
    if more := sum(counts.values()) - counts.get("reverted", 0) - len(left):
        lines.append(f"and {more:,} more were left")
    return lines


def _restored_lines(restore: models.Restore) -> list[str]:
    when = f"as after {restore.after_run_id}" if restore.after_run_id else "as in a new kernel"
    if restore.from_notebook:
        when = f"copied from {restore.from_notebook}"
    lines = [
        f"Variables, {when}: {short_list(restore.restored, restore.restored_count) or 'none'}",
        describe_missing(restore.missing),
        *notice_lines(restore.notices),
    ]
    return list(filter(None, lines))


@as_text.register
def _access_request_as_text(request: models.AccessRequest) -> str:
    return describe_request(request)


@as_text.register
def _info_as_text(info: models.Info) -> str:
    def gib(size: int) -> str:
        return f"{size / GiB:.3g} GiB"

    is_local = list(info.providers) == ["local"] and not info.providers["local"].remote
    packages = ", ".join(f"{name} {version}" for name, version in info.packages.items())
    profiles = ", ".join(
        f"{name} {limits.timeout_secs:g} s and {gib(limits.memory_bytes)}"
        for name, limits in info.profiles.items()
    )
    lines = []
    if not info.enabled:
        lines.append("Running code is turned off on this server.")
    lines += [
        f"languages: {', '.join(info.languages)}; Python {info.python_version}",
        f"of the common data packages, these are installed: {packages or 'none'}",
        f"machine: {info.cpus} CPUs, GPUs: {', '.join(info.gpus) or 'none'}",
        f"a session may use {gib(info.max_memory_bytes)} and {info.max_processes} processes; "
        f"{info.max_sessions} sessions at once",
        f"timeout: {info.default_run_timeout_secs:g} s unless set, "
        f"at most {info.max_wall_secs:g} s; "
        f"output: {info.max_output_bytes} bytes a reply",
        f"optional profiles, which tighten a run's limits: {profiles}",
    ]
    if is_local:
        lines.append(f"code is {info.isolation.description}")
    if info.allowed_hosts and not info.isolation.network:
        lines.append(f"hosts that code can reach: {short_list(info.allowed_hosts)}")
    if info.allowed_packages:
        lines.append(f"packages that are installed on request: {short_list(info.allowed_packages)}")
    lines += [
        f"workspace (working folder, writable): {info.sandbox_dir}",
        f"project (the person's files): {info.project_dir}",
    ]
    if info.local_python_mode == "subprocess":
        lines.append("each Python run gets a clean interpreter, so there are no checkpoints")
    elif info.auto_checkpoint_max_bytes:
        limit = gib(min(info.auto_checkpoint_max_bytes, info.history_max_bytes))
        lines.append(f"checkpoints: local Python sessions only; automatic up to {limit}")
    else:
        lines.append("checkpoints: local Python sessions only; none are automatic")
    if not is_local:
        heading = "this server's own machine, which remote providers do not share:"
        lines = [*provider_lines(info.providers, info.default_provider), heading, *lines]
    return "\n".join(lines)


def provider_lines(providers: dict[str, models.Provider], default: str) -> list[str]:
    """A line for each provider, which says how its sessions are confined and what they lack."""
    lines = []
    for name, provider in providers.items():
        facts = [f"{provider.display_name}, {provider.language}"]
        if provider.remote:
            facts.append("remote: this server's files, packages and hardware do not apply")
        facts.append(provider.isolation.description)
        if not provider.tools:
            facts.append("no tools or messages")
        if not provider.memory_limits:
            facts.append("no memory or process limits of ours")
        if not provider.output_files:
            facts.append("no output files or summaries, only displays")
        if not provider.checkpoints:
            facts.append("no checkpoints or forks")
        label = f"provider `{name}`"
        if name == default:
            label += " (the default)"
        lines.append(f"{label}: {'; '.join(facts)}")
    return lines or ["No kernel can be started at present."]


@as_text.register
def _cancellation_as_text(reply: models.Cancellation) -> str:
    return as_text(reply.run) if reply.run else "Nothing was running."


@as_text.register
def _log_page_as_text(page: models.LogPage) -> str:
    if isinstance(page, models.FileContent) and page.binary:
        return f"{page.path}: {page.text}"
    if page.hint:
        return f"[{page.hint}]"
    if not page.text:
        return f"[nothing found; there are {page.total_lines} lines]"
    offset = f", offset={page.next_offset}" if page.next_offset else ""
    more = f"; continue with start_line={page.next_line}{offset}" if page.truncated else ""
    footer = f"\n[lines {page.start_line}-{page.end_line} of {page.total_lines}{more}]"
    if isinstance(page, models.FileContent) and page.encoding_guessed:
        footer += f"\n[read as {page.encoding}, which is a guess; pass encoding if it is wrong]"
    return page.text.removesuffix("\n") + footer


@as_text.register
def _file_as_text(file: models.FileEntry) -> str:
    return f"{file.path} ({file.size_bytes:,} bytes)"


def _record_lines(file: models.WrittenFile) -> list[str]:
    notices = notice_lines(file.notices)
    return [f"recorded as {file.run_id}", *notices] if file.run_id else notices


@as_text.register
def _written_file_as_text(file: models.WrittenFile) -> str:
    return "\n".join([_file_as_text(file), *_record_lines(file)])


@as_text.register
def _deleted_file_as_text(file: models.DeletedFile) -> str:
    return "\n".join([f"Deleted {file.path} ({file.size_bytes:,} bytes).", *_record_lines(file)])


@as_text.register
def _edited_file_as_text(file: models.EditedFile) -> str:
    lines = [
        f"Edited {file.path}, {file.replacements} replacement(s):",
        file.diff.removesuffix("\n"),
    ]
    if file.diff_truncated:
        lines.append("[the diff is cut short]")
    unrecorded = ["Without session_id it is not recorded, and cannot be undone."]
    return "\n".join([*lines, *(_record_lines(file) or unrecorded)])


@as_text.register
def _report_as_text(report: models.Report) -> str:
    headline = f"Wrote {report.path} ({report.size_bytes:,} bytes) in the workspace."
    return "\n".join([headline, *_sections(("not shown", "\n".join(report.not_shown)))])


@as_text.register
def _match_as_text(match: models.Match) -> str:
    first = match.line - len(match.before)
    lines = enumerate([*match.before, match.text, *match.after], start=first)
    return "\n".join(
        f"{match.path}:{number}{':' if number == match.line else '-'} {text}"
        for number, text in lines
    )


@as_text.register
def _variable_as_text(variable: models.Variable) -> str:
    return f"{variable.name}: {variable.type}{variable.shape or ''} = {variable.preview}"


@as_text.register
def _task_as_text(task: models.TaskSummary) -> str:
    progress = f"iteration {task.iteration}/{task.max_iterations}, {task.usage.total_tokens} tokens"
    lines = [f"{task.runId} {task.status}, {progress}, in {task.sessionId}"]
    if task.error:
        lines.append(f"{task.error.code}: {task.error.message} {task.error.hint}")
    if isinstance(task, models.Task) and task.result.code is not None:
        result = task.result
        lines.append(f"{result.tests_passed} tests passed, {result.tests_failed} failed")
        lines += _sections(
            ("code", result.code), ("tests", result.tests), ("answer", result.answer)
        )
    if task.status == "running":
        lines.append(f'Call agent_status(runId="{task.runId}", wait_secs=45).')
    return "\n".join(lines)


@as_text.register
def _page_as_text(page: Page) -> str:
    # Each kind of page has one list field, under its own name.
    name, items = next((name, value) for name, value in page if isinstance(value, list))
    lines = [as_text(item) for item in items] or [f"No {name}."]
    if isinstance(page, models.VariableList) and page.hint:
        lines = [page.hint]
    if isinstance(page, models.MatchList):
        if page.skipped_binary:
            lines.append(f"[{page.skipped_binary} binary file(s) were not searched]")
        for path, encoding in page.guessed_encodings.items():
            lines.append(f"[{path} was read as {encoding}, which is a guess]")
    if isinstance(page, models.FileList | models.MatchList) and page.hint:
        lines.append(f"[{page.hint}]")
    if page.next_cursor:
        lines.append(f'[there are more: pass cursor="{page.next_cursor}"]')
    return "\n".join(lines)
