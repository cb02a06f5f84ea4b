"""A kernel provisioner over `srun`. The node need share no disk with the server."""

import asyncio
import contextlib
import inspect
import json
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import IO, Any

from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.provisioning.local_provisioner import LocalProvisioner
from traitlets import List, Unicode

from . import slurm_node
from .slurm_environment import slurm_environment

_QUEUE_SECS, _COMMAND_SECS = 5, 10
_OWN_ENDS = ("COMPLETED", "FAILED")


class SlurmProvisioner(LocalProvisioner):
    srun_options = List(
        Unicode(),
        config=True,
        help="Options of srun, such as `--partition=gpu` or `--time=2:00:00`.",
    )
    python = Unicode(sys.executable, config=True, help="A Python 3.9 or later on the nodes.")

    queued_because: str | None = None
    ended_because: str | None = None
    """Completes "The kernel …", if it was Slurm that ended the job."""
    _name = ""
    _environment: dict[str, str] | None = None
    _address: dict[str, Any] | None = None
    _inquest: asyncio.Task[None] | None = None

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager: Any = self.parent
        # Until the job runs, its address is not known.
        manager.transport, manager.ip, manager.cache_ports = "tcp", "127.0.0.1", False
        self._name = f"exec-agent-{secrets.token_hex(6)}"
        self._address = self._inquest = self.ended_because = None
        return await super().pre_launch(**kwargs)

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> KernelConnectionInfo:
        file = Path(getattr(self.parent, "connection_file")).resolve()  # noqa: B009
        order = {"argv": cmd, "connection_file": str(file)}
        line = json.dumps({**order, "connection": json.loads(file.read_bytes())})
        options = ["--ntasks=1", "--unbuffered", *self.srun_options, f"--job-name={self._name}"]
        self._environment = slurm_environment(kwargs["env"], self.kernel_spec.env)
        self.process = process = subprocess.Popen(
            ["srun", *options, self.python, "-I", "-c", inspect.getsource(slurm_node)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=kwargs.get("cwd"),
            env=self._environment,
            start_new_session=True,
        )
        said: deque[str] = deque(maxlen=5)
        output, process.stdout = process.stdout, None  # the reader closes it
        reader = threading.Thread(target=self._read, args=(output, said), daemon=True)
        reader.start()
        self._tell(line)
        ask_at = time.monotonic() + 0.5
        while self._address is None and reader.is_alive():
            await asyncio.sleep(0.05)
            if time.monotonic() > ask_at:
                job, state, reason = await self._job()
                is_queued = state == "PENDING" and reason != "None"
                self.queued_because = f"Slurm job {job} is queued: {reason}" if is_queued else None
                ask_at = time.monotonic() + (_QUEUE_SECS if is_queued else 1)
        self.queued_because = None
        if self._address is None:
            await self.wait()
            file.unlink(missing_ok=True)
            raise RuntimeError(" ".join(said) or "srun ended without a word")
        self.connection_info = {**self.connection_info, **self._address}  # type: ignore[typeddict-item]
        return self.connection_info

    async def poll(self) -> int | None:
        code = await super().poll()
        if code and self._address:
            self._inquest = self._inquest or asyncio.create_task(self._find_cause())
            await asyncio.shield(self._inquest)
        return code

    async def send_signal(self, signum: int) -> None:
        if self._address:
            self._tell(str(int(signum)))
        if self.process and signum in (signal.SIGKILL, signal.SIGTERM):
            # We end the job, so nobody need ask why it ended.
            self._inquest = self._inquest or asyncio.create_task(asyncio.sleep(0))
            await self._run_for_job("scancel")
            if self.process and not self._address:  # Slurm may not have heard of the job yet
                self.process.terminate()

    def _tell(self, line: str) -> None:
        if self.process and self.process.stdin:
            with contextlib.suppress(OSError, ValueError):  # srun has ended
                self.process.stdin.write(line.encode() + b"\n")

    def _read(self, output: IO[bytes], said: deque[str]) -> None:
        with output:
            while data := output.readline(2000):
                line = data.decode(errors="replace").strip()
                if line.startswith(slurm_node.MARK) and self._address is None:
                    self._address = json.loads(line.removeprefix(slurm_node.MARK))
                elif line:
                    said.append(line)
                    self.log.info("%s: %s", self._name, line)

    async def _job(self) -> list[str]:
        """Its id, state and reason. They are empty if Slurm does not say."""
        listed = await self._run_for_job(
            "squeue", "--noheader", "--states=all", "--format=%i|%T|%r"
        )
        # With SLURM_CLUSTERS, lines that name each cluster come too.
        rows = (line.strip().split("|", 2) for line in listed.splitlines())
        return next((fields for fields in rows if len(fields) == 3), ["", "", ""])

    async def _find_cause(self) -> None:
        until = time.monotonic() + _COMMAND_SECS
        job, state, _ = await self._job()
        while state in ("RUNNING", "COMPLETING") and time.monotonic() < until:
            await asyncio.sleep(0.3)
            job, state, _ = await self._job()
        if state and state not in _OWN_ENDS:
            self.ended_because = f"ended with its Slurm job {job}, whose state is {state}"

    async def _run_for_job(self, *command: str) -> str:
        """The output of squeue or scancel. Empty if it fails, as when the controller is down."""
        # Older versions of Slurm have no `--me`.
        argv = [*command, f"--user={os.getuid()}", f"--name={self._name}"]
        try:
            done = await asyncio.to_thread(
                subprocess.run,
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_COMMAND_SECS,
                env=self._environment,
            )
        except (OSError, subprocess.SubprocessError) as error:
            self.log.warning("%s: %s failed: %s", self._name, command[0], error)
            return ""
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()
            self.log.warning("%s: %s failed: %s", self._name, command[0], complaint)
        return bytes(done.stdout).decode(errors="replace")
