"""The WebSocket over which the server asks a Lab tab about the notebooks that it has open."""

import contextlib
import json
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.base.websocket import WebSocketMixin
from tornado import web, websocket

from ..documents.loader import MAX_NOTEBOOK_BYTES
from ..documents.tabs import Tab, TabMessage, Tabs


class TabHandler(WebSocketMixin, websocket.WebSocketHandler, JupyterHandler):
    """What a tab says is taken for the notebook, so its user must be one who may write contents.

    Like any route of Jupyter's, it knows no agent token.
    """

    _tab: Tab | None = None

    def initialize(self, tabs: Tabs) -> None:
        self._tabs = tabs

    @property
    def max_message_size(self) -> int:
        return 2 * MAX_NOTEBOOK_BYTES

    async def get(self, *args: Any, **kwargs: Any) -> None:
        user = self.current_user
        if user is None or not await ensure_async(
            self.authorizer.is_authorized(self, user, "write", "contents")
        ):
            raise web.HTTPError(403)
        await super().get(*args, **kwargs)

    def open(self, *args: str, **kwargs: str) -> None:
        super().open(*args, **kwargs)
        self._tab = self._tabs.connect(self._send)

    def on_message(self, message: str | bytes) -> None:
        try:
            if self._tab:
                self._tab.on_message(TabMessage.model_validate(json.loads(message)))
        except ValueError:
            self.log.warning("A tab sent a message that is not valid.")

    def on_close(self) -> None:
        if self._tab:
            self._tabs.disconnect(self._tab)
            self._tab = None

    def _send(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(websocket.WebSocketClosedError):  # `on_close` follows
            self.write_message(message).add_done_callback(lambda sent: sent.exception())
