"""An unpatched ipykernel in the test's own process, with no sockets and no threads."""

import asyncio
import atexit
import builtins
import contextlib
import logging
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import zmq
from ipykernel.ipkernel import IPythonKernel
from jupyter_client.session import Session
from traitlets.config import Config
from zmq.eventloop.zmqstream import ZMQStream


class StockKernel:
    """Hands messages to ipykernel's own dispatchers, and collects what it sends."""

    def __init__(self, loop):
        self.sent = []
        self._loop = loop
        self._client = Session(key=b"key")
        socket = mock.Mock(spec=ZMQStream, send_multipart=self._collect)
        channel_thread = mock.Mock(parent_thread=threading.main_thread())
        channel_thread.manager.get_subshell_to_shell_channel_socket.return_value = socket
        self.kernel = IPythonKernel.instance(
            config=Config(HistoryManager={"enabled": False}),
            session=Session(key=b"key"),
            log=logging.Logger("kernel", logging.CRITICAL),
            iopub_socket=socket,
            shell_stream=socket,
            control_stream=socket,
            shell_channel_thread=channel_thread,
        )
        self.kernel.io_loop = SimpleNamespace(add_callback=loop.call_soon)
        self.shell = self.kernel.shell

    def execute(self, code, metadata=None, **content):
        """The reply, or None if there was none."""
        start = len(self.sent)
        content = {"code": code, "silent": False, "stop_on_error": False, **content}
        self.send_shell("execute_request", content, metadata)
        replies = (sent for sent in self.sent[start:] if sent["msg_type"] == "execute_reply")
        return next(replies, None)

    def send_shell(self, message_type, content, metadata=None):
        frames = self._frames(message_type, content, metadata)
        self._loop.run_until_complete(self.kernel.dispatch_shell(frames))

    def send_to_channel_thread(self, message_type, content, metadata=None):
        """That thread only passes a message on, so the request is not carried out."""
        frames = self._frames(message_type, content, metadata)
        thread = self.kernel.shell_channel_thread
        thread.asyncio_lock = asyncio.Lock()
        with mock.patch("threading.current_thread", return_value=thread):
            self._loop.run_until_complete(self.kernel.shell_channel_thread_main(frames))

    def send_control(self, message_type, content):
        frames = self._frames(message_type, content)
        self._loop.run_until_complete(self.kernel.process_control(frames))

    def contents(self, message_type):
        return [sent["content"] for sent in self.sent if sent["msg_type"] == message_type]

    def _frames(self, message_type, content, metadata=None):
        message = self._client.msg(message_type, content, metadata=metadata)
        return [zmq.Frame(part) for part in self._client.serialize(message)]

    def _collect(self, parts, **_):
        self.sent.append(self._client.deserialize(self._client.feed_identities(parts)[1]))


@contextlib.contextmanager
def stock_kernel():
    """IPython changes the whole process as it starts, and all of that is undone afterwards."""
    with contextlib.ExitStack() as undo:
        undo.callback(_remove_new_builtins, set(vars(builtins)))
        undo.enter_context(mock.patch.dict("os.environ"))
        undo.enter_context(mock.patch.object(atexit, "register"))
        undo.enter_context(mock.patch.object(sys, "path", list(sys.path)))
        undo.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
        loop = undo.enter_context(contextlib.closing(asyncio.new_event_loop()))
        stock = StockKernel(loop)
        undo.callback(IPythonKernel.clear_instance)
        undo.callback(stock.shell.clear_instance)
        yield stock


def _remove_new_builtins(before):
    for name in set(vars(builtins)) - before:
        delattr(builtins, name)
