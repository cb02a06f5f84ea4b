"""List the requests that wait for you and the grants in force, answer a request, or revoke a
grant. Without an action, it lists."""

import argparse
import json
from collections.abc import Callable

from .. import models
from ..client import Access, Client
from . import display, options

_Result = tuple[object, list[str]]
"""The reply for --json, and the lines for a person."""
_EXIT_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_action = options.actions(parser, default=_list)
    add_action("list", _list, "list the pending requests and the grants")
    approve = add_action("approve", _approve, "approve a request, for its session")
    approve.add_argument(
        "--scope",
        choices=("session", "project"),
        default="session",
        help="with project, every session has it until you revoke it (default: session)",
    )
    for action in (approve, add_action("deny", _deny, "deny a request")):
        action.add_argument("request", help="its id")
        action.add_argument("--note", help="for the agent")
    add_action("revoke", _revoke, "end a grant").add_argument("grant", help="its id")


def run(arguments: argparse.Namespace) -> int:
    act: Callable[[Access, argparse.Namespace], _Result] = arguments.act
    with Client(arguments.url) as client:
        reply, lines = act(client.access, arguments)
    for line in [json.dumps(reply)] if arguments.json else lines:
        print(display.printable(line))
    return _EXIT_FAILED if isinstance(reply, dict) and reply.get("status") == "failed" else 0


def _list(access: Access, arguments: argparse.Namespace) -> _Result:
    requests, grants = list(access.requests("pending")), list(access.grants())
    reply = {
        "access_requests": [request.model_dump(mode="json") for request in requests],
        "grants": [grant.model_dump(mode="json") for grant in grants],
    }
    lines = [line for request in requests for line in (*_card(request), "")]
    if requests:
        lines += ["Answer with `approve ID`, `approve ID --scope project` or `deny ID`.", ""]
    else:
        lines.append("No request is waiting.")
    return reply, [
        *lines,
        "Grants:" if grants else "Nothing is granted.",
        *map(_grant_line, grants),
    ]


def _approve(access: Access, arguments: argparse.Namespace) -> _Result:
    request = access.approve(arguments.request, arguments.scope, note=arguments.note)
    if request.error:
        return request.model_dump(mode="json"), ["Nothing was granted.", request.error]
    lines = [f"Approved for this {request.scope}: {', '.join(request.grant_ids) or 'no new grant'}"]
    if request.installed:
        lines.append(f"Installed: {_versions(request.installed)}")
    if request.restore:
        lines.append(
            f"The kernel was replaced. {request.restore.restored_count} variable(s) came over."
        )
        lines += [f"Lost: {each.name} ({each.reason})" for each in request.restore.missing]
    return request.model_dump(mode="json"), lines + [notice.message for notice in request.notices]


def _deny(access: Access, arguments: argparse.Namespace) -> _Result:
    return access.deny(arguments.request, note=arguments.note).model_dump(mode="json"), ["Denied."]


def _revoke(access: Access, arguments: argparse.Namespace) -> _Result:
    revoked = access.revoke(arguments.grant)
    held = [f"{run_id} keeps it until it ends, or is cancelled." for run_id in revoked.held_by_runs]
    return revoked.model_dump(mode="json"), [f"Revoked {revoked.label}.", *held]


def _card(request: models.AccessRequest) -> list[str]:
    who = f"Session {request.session_name or request.session_id}"
    if request.token_name:
        who += f", with the token {request.token_name!r},"
    state = (
        "being applied" if request.is_applying else f"until {display.minute(request.expires_at)}"
    )
    lines = [f"{request.request_id}  {who} asks ({state}):"]
    for item in request.items:
        lines.append(
            f"  {item.kind} {item.target}{' (allowed already)' if item.is_allowed else ''}"
        )
        if not item.is_allowed:
            lines += [f"    {item.allows}", *(f"    Warning: {text}" for text in item.warnings)]
    if request.kernel_warning:
        lines.append(f"  {request.kernel_warning}")
    return [*lines, f"  The agent says: {json.dumps(request.reason, ensure_ascii=False)}"]


def _grant_line(grant: models.Grant) -> str:
    scope = "the project"
    if grant.scope == "session":
        scope = f"session {grant.session_name or grant.session_id}"
    installed = f" ({_versions(grant.installed)})" if grant.installed else ""
    when = display.minute(grant.granted_at)
    return f"{grant.grant_id}  {when}  {grant.label}{installed}, for {scope}"


def _versions(installed: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in installed.items())
