"""Make, list or revoke agent tokens. Such a token opens only this extension's routes, and cannot
approve a request. Without an action, it lists."""

import argparse
import json
import sys

from .. import models
from ..client import Access, Client
from . import display, options

_Result = tuple[object, list[str]]
"""The reply for --json, and the lines for a person."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_action = options.actions(parser, default=_list)
    create = add_action("create", _create, "make a token, and print it once")
    create.add_argument("name", help="whose it is")
    create.add_argument(
        "--expires-in-secs", type=float, metavar="SECS", help="(default: it does not expire)"
    )
    create.add_argument(
        "--all-sessions", action="store_true", help="let it use sessions that it did not make"
    )
    add_action("list", _list, "list the valid tokens, newest first")
    add_action("revoke", _revoke, "refuse a token from now on").add_argument("token", help="its id")


def run(arguments: argparse.Namespace) -> int:
    with Client(arguments.url) as client:
        reply, lines = arguments.act(client.access, arguments)
    for line in [json.dumps(reply)] if arguments.json else lines:
        print(display.printable(line))
    return 0


def _create(access: Access, arguments: argparse.Namespace) -> _Result:
    made = access.create_token(
        arguments.name,
        expires_in_secs=arguments.expires_in_secs,
        all_sessions=arguments.all_sessions,
    )
    if not arguments.json:  # stdout has only the secret, for a script to take
        print(f"Made {made.token_id}. It is not shown again.", file=sys.stderr)
    return made.model_dump(mode="json"), [made.token]


def _list(access: Access, arguments: argparse.Namespace) -> _Result:
    tokens = list(access.tokens())
    reply = {"tokens": [token.model_dump(mode="json") for token in tokens]}
    return reply, [_line(token) for token in tokens] or ["No tokens."]


def _revoke(access: Access, arguments: argparse.Namespace) -> _Result:
    access.revoke_token(arguments.token)
    return {}, [f"Revoked {arguments.token}."]


def _line(token: models.AgentToken) -> str:
    sees = "all sessions" if token.all_sessions else "its own sessions"
    ends = f"until {display.minute(token.expires_at)}" if token.expires_at else "no expiry"
    return f"{token.token_id}  {display.minute(token.created_at)}  {token.name}: {sees}, {ends}"
