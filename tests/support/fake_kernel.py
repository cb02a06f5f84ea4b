"""A kernel in memory, which speaks Jupyter's protocol and runs a tiny language.

Code is a list of commands separated by semicolons:

    print TEXT    sleep SECONDS    display TEXT    result JSON    raise    crash
    later SECONDS TEXT    (prints from a thread)    stubborn    (ignores interrupts from here on)
"""

import asyncio
import contextlib
import itertools
import uuid
from collections import deque

from jupyter_exec_agent.inkernel.protocol import KEY
from jupyter_exec_agent.kernels.connection import Message
from jupyter_exec_agent.kernels.kernel import Kernel, KernelExit


class InMemoryConnection:
    """Each channel keeps its order, but has its own delays. `loses` picks messages to drop."""

    client_id = "the-server"

    def __init__(self, on_request, on_message):
        self.delays = {"shell": itertools.repeat(0.001), "iopub": itertools.repeat(0.001)}
        self.loses = lambda kind, parent_id: False
        self._on_request = on_request
        self._on_message = on_message
        self._in_flight = {"shell": deque(), "iopub": deque()}
        self._loop = asyncio.get_running_loop()

    def send(self, channel, kind, message_id, content, metadata):
        if channel == "shell" and not self.loses(kind, message_id):
            parent = {"msg_id": message_id, "session": self.client_id}
            self._on_request(kind, parent, content, metadata.get(KEY))

    def deliver(self, message):
        kind = "idle" if message.says_idle else message.kind
        if not self.loses(kind, message.parent_id):
            self._in_flight[message.channel].append(message)
            delay = next(self.delays[message.channel])
            self._loop.call_later(delay, self._deliver_oldest, message.channel)

    def poll(self):
        for channel, messages in self._in_flight.items():
            while messages:
                self._deliver_oldest(channel)

    def close(self):
        self.loses = lambda kind, parent_id: True

    def _deliver_oldest(self, channel):
        if self._in_flight[channel]:
            self._on_message(self._in_flight[channel].popleft())


class FakeKernel(Kernel):
    """`executed` and `interrupted` list the ids of requests, so that a test can see the truth."""

    writable_paths = ()

    def __init__(self, capabilities):
        super().__init__(uuid.uuid4().hex, capabilities)
        self.executed = []
        self.interrupted = []
        self.unsent = {}
        self._requests = asyncio.Queue()
        self._interrupts = {}  # of the running cells: a subshell's by its id, the main one by None
        self._sequence = 0
        self._last_run = {}
        self._skip_count = 0
        self._tasks = [asyncio.create_task(self._serve())]

    @property
    def stopping(self):
        return False

    @property
    def process_has_exited(self):
        return self.exited.done()

    async def interrupt(self, subshell_request=None):
        if subshell_request in self._interrupts:
            request_id, event = self._interrupts[subshell_request]
            self.interrupted.append(request_id)
            event.set()

    def take_unsent_text(self):
        unsent, self.unsent = self.unsent, {}
        return unsent

    async def kill(self):
        self.exit(KernelExit("was stopped"))

    async def clean_up_after_exit(self):
        return None

    def exit(self, kernel_exit=None):
        for task in self._tasks:
            task.cancel()
        self._mark_exited(kernel_exit or KernelExit("was killed by SIGSEGV", 139))

    def freeze(self):
        """Stop reading requests, as after SIGSTOP."""
        self._tasks[0].cancel()

    def send_from_console(self, code, *, subshell=False, silent=False):
        parent = {"msg_id": uuid.uuid4().hex, "session": "a-console", "username": "owner"}
        content = {"code": code, "silent": silent, "stop_on_error": True}
        if subshell:
            parent["subshell_id"] = "1"
            self._in_background(self._handle("execute_request", parent, content, None))
        else:
            self._requests.put_nowait(("execute_request", parent, content, None))

    def _connect(self):
        return InMemoryConnection(
            lambda *request: self._requests.put_nowait(request), self._receive
        )

    def _in_background(self, work):
        self._tasks.append(self.exited.get_loop().create_task(work))

    async def _serve(self):
        while True:
            await self._handle(*await self._requests.get())

    async def _handle(self, kind, parent, content, setup):
        is_skipped = self._skip_count > 0
        self._skip_count -= is_skipped
        self._publish("status", parent, {"execution_state": "busy"})
        if kind != "execute_request":
            self._reply("kernel_info_reply", parent, {}, None)
        elif setup and "query" in setup:
            answer = self._last_run if setup["query"] == "last_run" else {}
            self._reply("execute_reply", parent, {"status": "ok"}, answer)
        elif is_skipped:
            self._reply("execute_reply", parent, {"status": "aborted"}, None)
        else:
            await self._execute(parent, content, setup)
        self._publish("status", parent, {"execution_state": "idle"})

    async def _execute(self, parent, content, setup):
        self.executed.append(parent["msg_id"])
        if not content["silent"]:
            announcement = {"code": content["code"], "execution_count": len(self.executed)}
            self._publish("execute_input", parent, announcement)
        thread = parent["msg_id"] if "subshell_id" in parent else None
        interrupt, report = asyncio.Event(), {"exit_code": 0}
        self._interrupts[thread] = (parent["msg_id"], interrupt)
        error = await self._interpret(content["code"], parent, interrupt, report)
        del self._interrupts[thread]
        reply = {"status": "ok"}
        if error:
            reply = {"status": "error", "ename": error, "evalue": "", "traceback": [error]}
            report = {"exit_code": 1, "error": {"type": error, "message": ""}}
            self._publish("error", parent, reply)
            if content["stop_on_error"] and thread is None:
                self._skip_count = self._requests.qsize()
        report |= {"sequence": self._sequence}
        if setup:
            self._last_run = {"run_id": parent["msg_id"], "report": report}
        self._reply("execute_reply", parent, reply, report)

    async def _interpret(self, code, parent, interrupt, report):
        """Returns the name of the error that ended the code, if one did."""
        for command in code.split(";"):
            match command.split():
                case ["print", text]:
                    self._print(parent, text)
                case ["display", text]:
                    self._publish("display_data", parent, {"data": {"text/plain": text}})
                case ["later", secs, text]:
                    self._in_background(self._print_later(float(secs), parent, text))
                case ["result", value]:
                    report["json"] = value
                case ["stubborn"]:
                    interrupt = asyncio.Event()
                case ["sleep", secs]:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(interrupt.wait(), float(secs))
                        return "KeyboardInterrupt"
                case ["raise"]:
                    return "ValueError"
                case ["crash"]:
                    self.exit()
                    await asyncio.sleep(0)  # `exit` has cancelled this task
                case _:
                    raise AssertionError(f"unknown command: {command}")
        return None

    async def _print_later(self, secs, parent, text):
        await asyncio.sleep(secs)
        self._print(parent, text)

    def _print(self, parent, text):
        self._publish("stream", parent, {"name": "stdout", "text": f"{text}\n"})

    def _publish(self, kind, parent, content):
        metadata = {}
        if self.capabilities.instrumented and kind in ("stream", "display_data"):
            self._sequence += 1
            metadata[KEY] = {"sequence": self._sequence, "sent": 0, "written": 0}
        self.connection.deliver(Message("iopub", kind, "kernel", parent, metadata, content))

    def _reply(self, kind, parent, content, report):
        if parent["session"] == self.connection.client_id:
            metadata = {KEY: report} if self.capabilities.instrumented else {}
            self.connection.deliver(Message("shell", kind, "kernel", parent, metadata, content))
