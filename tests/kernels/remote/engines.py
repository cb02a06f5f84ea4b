"""Engines: the places where a remote kernel can run, each with a server that uses it.

All run on this machine. A mount namespace hides the server's files from the kernels.
"""

import contextlib
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2

from ...support.daemons import (
    AS_LOCALHOST,
    daemon,
    environment,
    free_port,
    hiding_folder,
    isolated_jupyter_env,
)
from ...support.server import Server, wait_for
from .relay import Relay

ARTIFACT_LIMITS = {
    "artifact_max_file_bytes": 4 * 2**20,
    "artifact_max_total_bytes_per_run": 6 * 2**20,
    "artifact_max_files_per_run": 10,
}


@dataclass
class Engine:
    """A running server, and the provider through which it reaches the engine."""

    server: Server
    provider: str = "local"
    remote_dir: Path | None = None
    """The folder in which its kernels start."""

    def session(self, **arguments):
        return self.server.session(provider=self.provider, **arguments)


@dataclass(kw_only=True)
class GatewayEngine(Engine):
    relay: Relay
    """The server's only way to the gateway."""
    kernels_api: httpx2.Client
    """The gateway's own /api/kernels, reached without the relay."""


@dataclass(kw_only=True)
class SlurmEngine(Engine):
    command: Callable[..., str]
    """Runs one of Slurm's commands, and returns its output."""


@contextlib.contextmanager
def serving(server, *prefix):
    server.start(prefix)
    try:
        yield server
    finally:
        server.stop()


@contextlib.contextmanager
def gateway_process(base, programs, name, *options):
    """Yields its port. It takes the token `secret`."""
    remote_dir = base / "remote"
    port = free_port()
    remote_dir.mkdir(exist_ok=True)
    app = {"kernelgateway": "KernelGatewayApp", "enterprisegateway": "EnterpriseGatewayApp"}[name]
    settings = {"ip": "127.0.0.1", "port": port, "port_retries": 0, "auth_token": "secret"}
    command = [programs / f"jupyter-{name}", *(f"--{app}.{k}={v}" for k, v in settings.items())]
    env = isolated_jupyter_env(base / "gateway") | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "EG_RESPONSE_IP": "127.0.0.1",
        "EG_RESPONSE_PORT": str(free_port()),
        "EG_UNAUTHORIZED_USERS": "nobody",
    }
    command = [*hiding_folder(base / "server"), *command, *options]
    with daemon(command, base / "gateway.log", port=port, cwd=remote_dir, env=env):
        yield port


def kernel_gateway_process(base, *options):
    programs = Path(sys.executable).parent
    listing = "--JupyterWebsocketPersonality.list_kernels=True"
    return gateway_process(base, programs, "kernelgateway", listing, *options)


def server_for_gateway(home, url, client=None, **settings):
    gateway = {"url": url, "auth_token": "secret", **(client or {})}
    return Server(home, config={"GatewayClient": gateway}, **settings)


@contextlib.contextmanager
def kernel_gateway(base):
    with (
        kernel_gateway_process(base) as port,
        contextlib.closing(Relay(port)) as relay,
        serving(
            server_for_gateway(base / "server", f"http://127.0.0.1:{relay.port}", **ARTIFACT_LIMITS)
        ) as server,
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/api/kernels",
            headers={"Authorization": "token secret"},
            trust_env=False,
            timeout=60,
        ) as kernels_api,
    ):
        yield GatewayEngine(
            server, remote_dir=base / "remote", relay=relay, kernels_api=kernels_api
        )


@contextlib.contextmanager
def enterprise_gateway(base):
    programs = environment(Path(__file__).with_name("enterprise-gateway.txt"))
    listing = "--EnterpriseGatewayApp.list_kernels=True"
    with (
        gateway_process(base, programs, "enterprisegateway", listing) as port,
        serving(
            server_for_gateway(base / "server", f"http://127.0.0.1:{port}", **ARTIFACT_LIMITS)
        ) as server,
    ):
        yield Engine(server, remote_dir=base / "remote")


def add_kernelspec(server, name, provisioner, config, **spec):
    folder = server.home / "data/kernels" / name
    folder.mkdir(parents=True)
    spec = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"Python on {name}",
        "language": "python",
        "metadata": {"kernel_provisioner": {"provisioner_name": provisioner, "config": config}},
        **spec,
    }
    (folder / "kernel.json").write_text(json.dumps(spec))


@contextlib.contextmanager
def ssh(base):
    remote_dir = base / "remote"
    port = free_port()
    remote_dir.mkdir()
    for key in ("host", "client"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", base / key], check=True)
    (base / "known").write_text(f"[127.0.0.1]:{port} {(base / 'host.pub').read_text()}")
    (base / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {base}/host\nPidFile none\n"
        f"AuthorizedKeysFile {base}/client.pub\nStrictModes no\nPasswordAuthentication no\n"
        f"UsePAM no\nSetEnv HOME={remote_dir}\n"
        f'ForceCommand cd {remote_dir} && eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (base / "ssh_config").write_text(
        f"Host remote\n HostName 127.0.0.1\n Port {port}\n User root\n BatchMode yes\n"
        f" IdentityFile {base}/client\n UserKnownHostsFile {base}/known\n"
        f" ControlMaster auto\n ControlPath {base}/%p\n ControlPersist 1m\n"
    )
    Path("/run/sshd").mkdir(exist_ok=True)
    server = Server(base / "server", providers={"remote": "ssh"}, **ARTIFACT_LIMITS)
    config = {
        "ssh_host_alias": "remote",
        "ssh_config": str(base / "ssh_config"),
        "remote_python": sys.executable,
        "remote_kernel_name": "python3",
    }
    add_kernelspec(server, "ssh", "sshpyk-provisioner", config, interrupt_mode="message")
    command = [*hiding_folder(server.home), "/usr/sbin/sshd", "-De", "-f", base / "sshd_config"]
    with daemon(command, base / "sshd.log", port=port), serving(server):
        yield Engine(server, "remote", remote_dir)


_SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={base}/munge.socket
SlurmUser=root
StateSaveLocation={base}/state
SlurmdSpoolDir={base}/spool
SlurmctldPidFile={base}/slurmctld.pid
SlurmdPidFile={base}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=held Nodes=localhost State=DOWN
PartitionName=other Nodes=localhost State=UP
"""


@contextlib.contextmanager
def slurm(base):
    remote_dir = base / "remote"
    ports = {"controller": free_port(), "node": free_port()}
    remote_dir.mkdir()
    (base / "slurm.conf").write_text(_SLURM_CONF.format(base=base, **ports))
    (base / "munge.key").write_bytes(secrets.token_bytes(128))
    (base / "munge.key").chmod(0o600)
    conf = {"SLURM_CONF": str(base / "slurm.conf")}
    env = os.environ | conf

    def command(*argv):
        return subprocess.run(argv, env=env, check=True, capture_output=True, text=True).stdout

    options = {"cluster": [], "held": ["--partition=held"], "wrong": ["--partition=nowhere"]}
    server = Server(
        base / "server", env=conf, providers={name: name for name in options}, **ARTIFACT_LIMITS
    )
    for name, srun_options in options.items():
        config = {"srun_options": [f"--chdir={remote_dir}", *srun_options]}
        add_kernelspec(server, name, "exec-agent-slurm", config)
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munged = ["/usr/sbin/munged", "-Ff", *(f"--{o}={base}/munge.{n}" for o, n in files.items())]
    slurmd = [*hiding_folder(server.home), *AS_LOCALHOST, "/usr/sbin/slurmd", "-D"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(daemon(munged, base / "munged.log"))
        wait_for((base / "munge.socket").exists)
        for name, argv in (
            ("controller", [*AS_LOCALHOST, "/usr/sbin/slurmctld", "-D"]),
            ("node", slurmd),
        ):
            stack.enter_context(daemon(argv, base / f"{name}.log", port=ports[name], env=env))
        wait_for(lambda: "idle" in command("sinfo", "-ho", "%T"))
        stack.enter_context(serving(server, *AS_LOCALHOST))
        yield SlurmEngine(server, "cluster", remote_dir, command=command)
