"""The built-in tools, for agents that work together."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .. import models, workers
from ..changes import ChangeNotifier
from ..errors import InvalidArgument, SessionClosed, TooLarge
from ..models.base import now
from ..outputs.bounds import one_line
from ..record.store import NEWEST, Store
from ..record.toolbox import USER, ToolCallTable
from ..sessions.manager import SessionManager
from . import skills
from .tool import Tool, ToolFailure

MAX_UNREAD, MAX_BODY = 1000, 20_000


class _Nothing(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class _Message(_Nothing):
    to: Annotated[str, Field(max_length=200)]
    """A session's id or name, or `user`."""
    subject: Annotated[str, Field(max_length=200)] = ""
    body: Annotated[str, Field(max_length=MAX_BODY)] = ""
    type: Annotated[str, Field(max_length=50)] = "message"
    """A label of your choice."""


class _Inbox(_Nothing):
    limit: Annotated[int, Field(ge=1, le=MAX_UNREAD)] = 50
    again: bool = False
    """Return the latest messages, read or not, and mark none."""


class _State(_Nothing):
    state: Annotated[str, Field(max_length=200)]


class _Skill(_Nothing):
    name: str
    file: str = "SKILL.md"
    """Another file of the skill's folder."""


class Builtins:
    def __init__(
        self,
        sessions: SessionManager,
        store: Store,
        changes: ChangeNotifier,
        ledger: ToolCallTable,
        skills_dir: Path | None,
    ) -> None:
        self._store, self._changes = store, changes
        self._sessions, self._ledger, self._skills_dir = sessions, ledger, skills_dir
        self.tools = [
            _tool(self.send_message, _Message),
            _tool(self.read_inbox, _Inbox),
            _tool(self.list_sessions, _Nothing),
            _tool(self.set_state, _State),
            _tool(self.list_skills, _Nothing),
            _tool(self.read_skill, _Skill),
        ]

    def post(self, sender: str, to: str, subject: str, body: str, kind: str) -> models.Mail:
        """`sender` is a session's id or `user`, as the server knows it."""
        sessions, ledger = self._sessions, self._ledger
        if to != USER:
            recipient = sessions.row(to).record
            to = recipient.session_id
            if recipient.closed:
                raise SessionClosed(f"Session {to} is closed.", "Write to one that is open.")
            if recipient.remote:
                raise InvalidArgument(
                    f"Session {to} is remote, so its code cannot read messages.",
                    "Write to a local session, or tell its agent directly.",
                )
            if ledger.unread_count(to) >= MAX_UNREAD:
                raise TooLarge(
                    f"Session {to} has {MAX_UNREAD} unread messages.",
                    "Wait until it has read them.",
                )
        name = None if sender == USER else sessions.row(sender).record.name
        mail = models.Mail(
            message_id=f"mail-{secrets.token_hex(6)}",
            sender=sender,
            sender_name=name,
            to=to,
            subject=one_line(subject),
            body=body,
            type=kind,
            sent_at=now(),
        )
        ledger.add_mail(mail)
        self._changes.session_changed(sender if to == USER else to)
        return mail

    async def send_message(self, session_id: str, message: _Message) -> Any:
        """Send mail to another session, or to the user, who reads it in JupyterLab."""
        mail = self.post(session_id, message.to, message.subject, message.body, message.type)
        return {"message_id": mail.message_id}

    async def read_inbox(self, session_id: str, inbox: _Inbox) -> Any:
        """Read this session's unread mail messages, oldest first, and mark them as read."""
        read = self._ledger.latest_received if inbox.again else self._ledger.take_unread
        return [mail.model_dump(mode="json") for mail in read(session_id, inbox.limit)]

    async def list_sessions(self, session_id: str, _: _Nothing) -> Any:
        """List the open sessions of other agents and your own, with what each says it is doing."""
        return [
            {
                "session_id": row.record.session_id,
                "name": row.record.name,
                "state": self._sessions.state(row.record),
                "stated_state": self._ledger.stated(row.record.session_id),
            }
            for row in self._store.sessions(NEWEST, 500, False)
        ]

    async def set_state(self, session_id: str, stated: _State) -> Any:
        """Say in a few words what you are doing. The user and other sessions see it."""
        self._ledger.set_stated(session_id, one_line(stated.state))
        self._changes.session_changed(session_id)
        return {"state": one_line(stated.state)}

    async def list_skills(self, session_id: str, _: _Nothing) -> Any:
        """List the skills: the owner's instructions for kinds of work."""
        return await workers.FILES.run(skills.list_skills, self._skills_dir)

    async def read_skill(self, session_id: str, skill: _Skill) -> Any:
        """Read a skill's instructions."""
        return await workers.FILES.run(skills.read_skill, self._skills_dir, skill.name, skill.file)


def _tool(method: Callable[[str, Any], Awaitable[Any]], model: type[BaseModel]) -> Tool:
    async def call(session_id: str, arguments: dict[str, Any]) -> Any:
        try:
            checked = model.model_validate(
                {name: value for name, value in arguments.items() if value is not None}
            )
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()
            )
            raise ToolFailure(
                f"{problems}. The arguments are: {', '.join(model.model_fields) or 'none'}."
            ) from None
        return await method(session_id, checked)

    schema = model.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return Tool(method.__name__, method.__doc__ or "", schema, call)
