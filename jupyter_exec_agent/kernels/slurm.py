"""The kernel provisioner `exec-agent-slurm`. Installed kernelspecs depend on its import path."""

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
from typing import IO, Any, NamedTuple

from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.provisioning.local_provisioner import LocalProvisioner
from traitlets import List, Unicode

from . import slurm_node
from .slurm_environment import slurm_environment

_COMMAND_TIMEOUT_SECS = 10
_ADDRESS_POLL_SECS = 0.05
# Pauses before a call of squeue. Each call loads the cluster's controller.
_FIRST_QUERY_SECS = 0.5
_STARTING_QUERY_SECS = 1
_QUEUED_QUERY_SECS = 5
_ENDING_QUERY_SECS = 0.3
_QUOTED_LINES = 5
_MAX_LINE_BYTES = 2000
_SELF_EXITED_STATES = ("COMPLETED", "FAILED")
"""The states of a job that ended by itself, and not by a decision of Slurm's."""


class _Job(NamedTuple):
    """A row of squeue. The fields are empty if Slurm does not answer."""

    id: str = ""
    state: str = ""
    reason: str = ""


class SlurmProvisioner(LocalProvisioner):
    """Runs a kernel as a Slurm job, through `srun`. The node need share no disk with the server.

    srun's pipes carry the connection's key and signals to `slurm_node`, and the address back.
    """

    srun_options = List(
        Unicode(),
        config=True,
        help="Options of srun, such as `--partition=gpu` or `--time=2:00:00`.",
    )
    python = Unicode(sys.executable, config=True, help="A Python 3.9 or later on the nodes.")

    queued_because: str | None = None
    """Why the job waits in the queue, while it does."""
    ended_because: str | None = None
    """Completes the sentence "The kernel …", if it was Slurm that ended the job."""
    _job_name = ""
    _environment: dict[str, str] | None = None
    _address: dict[str, Any] | None = None
    _exit_reason_task: asyncio.Task[None] | None = None
    _is_stopped_by_us = False

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager: Any = self.parent
        # Placeholders: the kernel's address is not known until the job runs.
        manager.transport = "tcp"
        manager.ip = "127.0.0.1"
        manager.cache_ports = False
        self._job_name = f"exec-agent-{secrets.token_hex(6)}"
        self._address = None
        self._exit_reason_task = None
        self._is_stopped_by_us = False
        self.ended_because = None
        return await super().pre_launch(**kwargs)

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> KernelConnectionInfo:
        manager: Any = self.parent
        connection_file = Path(manager.connection_file).resolve()
        request = {
            "argv": cmd,
            "connection_file": str(connection_file),
            "connection": json.loads(connection_file.read_bytes()),
        }
        options = ["--ntasks=1", "--unbuffered", *self.srun_options, f"--job-name={self._job_name}"]
        self._environment = slurm_environment(kwargs["env"], self.kernel_spec.env)
        self.process = subprocess.Popen(
            ["srun", *options, self.python, "-I", "-c", inspect.getsource(slurm_node)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=kwargs.get("cwd"),
            env=self._environment,
            start_new_session=True,
        )
        output = self.process.stdout
        self.process.stdout = None  # the reader closes it, so the base class must not
        last_lines: deque[str] = deque(maxlen=_QUOTED_LINES)
        reader = threading.Thread(target=self._read_output, args=(output, last_lines), daemon=True)
        reader.start()
        self._write_to_node(json.dumps(request))
        await self._wait_for_address(reader)
        if self._address is None:
            await self.wait()
            connection_file.unlink(missing_ok=True)
            raise RuntimeError(" ".join(last_lines) or "srun exited and printed nothing")
        self.connection_info = {**self.connection_info, **self._address}  # type: ignore[typeddict-item]
        return self.connection_info

    async def poll(self) -> int | None:
        exit_code = await super().poll()
        if exit_code and self._address:
            if self._exit_reason_task is None and not self._is_stopped_by_us:
                self._exit_reason_task = asyncio.create_task(self._find_exit_reason())
            if self._exit_reason_task:
                await asyncio.shield(self._exit_reason_task)
        return exit_code

    async def send_signal(self, signum: int) -> None:
        if self._address:
            self._write_to_node(str(int(signum)))
        if self.process and signum in (signal.SIGKILL, signal.SIGTERM):
            self._is_stopped_by_us = True
            await self._run_for_job("scancel")
            if self.process and not self._address:  # Slurm may not have heard of the job yet
                self.process.terminate()

    async def _wait_for_address(self, reader: threading.Thread) -> None:
        """Wait until the job runs or srun exits, and keep `queued_because` current."""
        next_query_at = time.monotonic() + _FIRST_QUERY_SECS
        while self._address is None and reader.is_alive():
            await asyncio.sleep(_ADDRESS_POLL_SECS)
            if time.monotonic() > next_query_at:
                job = await self._query_job()
                if job.state == "PENDING" and job.reason != "None":
                    self.queued_because = f"Slurm job {job.id} is queued: {job.reason}"
                    next_query_at = time.monotonic() + _QUEUED_QUERY_SECS
                else:
                    self.queued_because = None
                    next_query_at = time.monotonic() + _STARTING_QUERY_SECS
        self.queued_because = None

    def _write_to_node(self, line: str) -> None:
        if self.process and self.process.stdin:
            with contextlib.suppress(OSError, ValueError):  # srun has ended
                self.process.stdin.write(line.encode() + b"\n")

    def _read_output(self, output: IO[bytes], last_lines: deque[str]) -> None:
        with output:
            while data := output.readline(_MAX_LINE_BYTES):
                line = data.decode(errors="replace").strip()
                if line.startswith(slurm_node.ADDRESS_PREFIX) and self._address is None:
                    self._address = json.loads(line.removeprefix(slurm_node.ADDRESS_PREFIX))
                elif line:
                    last_lines.append(line)
                    self.log.info("%s: %s", self._job_name, line)

    async def _query_job(self) -> _Job:
        listed = await self._run_for_job(
            "squeue", "--noheader", "--states=all", "--format=%i|%T|%r"
        )
        for line in listed.splitlines():
            fields = line.strip().split("|", 2)
            if len(fields) == len(_Job._fields):  # with SLURM_CLUSTERS, other lines name clusters
                return _Job(*fields)
        return _Job()

    async def _find_exit_reason(self) -> None:
        deadline = time.monotonic() + _COMMAND_TIMEOUT_SECS
        job = await self._query_job()
        while job.state in ("RUNNING", "COMPLETING") and time.monotonic() < deadline:
            await asyncio.sleep(_ENDING_QUERY_SECS)
            job = await self._query_job()
        if job.state and job.state not in _SELF_EXITED_STATES:
            self.ended_because = f"ended with its Slurm job {job.id}, whose state is {job.state}"

    async def _run_for_job(self, *command: str) -> str:
        """The output of squeue or scancel. Empty if it fails, as when the controller is down."""
        # Older versions of Slurm have no `--me`.
        argv = [*command, f"--user={os.getuid()}", f"--name={self._job_name}"]
        try:
            done = await asyncio.to_thread(
                subprocess.run,
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_COMMAND_TIMEOUT_SECS,
                env=self._environment,
            )
        except (OSError, subprocess.SubprocessError) as error:
            self.log.warning("%s: %s failed: %s", self._job_name, command[0], error)
            return ""
        if done.returncode:
            stderr = done.stderr.decode(errors="replace").strip()
            self.log.warning("%s: %s failed: %s", self._job_name, command[0], stderr)
        return bytes(done.stdout).decode(errors="replace")
