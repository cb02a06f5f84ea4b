"""A gateway that demands TLS, a client certificate and a token, and has a strict rate limit."""

import asyncio
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from jupyter_server.gateway.gateway_client import GatewayClient
from jupyter_server.gateway.managers import GatewayKernelSpecManager, GatewayMappingKernelManager

from jupyter_exec_agent.errors import KernelUnavailable
from jupyter_exec_agent.kernels.specs import KernelSpecs
from jupyter_exec_agent.settings import ExecAgentSettings

from ...support.server import notices
from .engines import kernel_gateway_process, server_for_gateway, serving

pytestmark = [pytest.mark.integration, pytest.mark.needs("openssl", "openssl")]

# As one message, this passes the gateway's limit for any three seconds, whatever the timing.
LONG_PRINT = "print('x' * 160_000)"


class Gateway(NamedTuple):
    base: Path
    url: str
    tls_settings: dict[str, str]
    """Those of a `GatewayClient` that it accepts."""

    def server(self, name, **settings):
        home = self.base / "server" / name
        return serving(server_for_gateway(home, self.url, self.tls_settings, **settings))


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    base = tmp_path_factory.mktemp("gateway")
    key = str(base / "key.pem")
    cert = str(base / "cert.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    command = [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    with kernel_gateway_process(
        base,
        f"--KernelGatewayApp.keyfile={key}",
        f"--KernelGatewayApp.certfile={cert}",
        f"--KernelGatewayApp.client_ca={cert}",
        "--ZMQChannelsWebsocketConnection.iopub_data_rate_limit=50000",
    ) as port:
        tls_settings = {"client_key": key, "client_cert": cert, "ca_certs": cert}
        yield Gateway(base, f"https://127.0.0.1:{port}", tls_settings)


@pytest.fixture(scope="module")
def throttled_job(gateway):
    """It takes eight seconds to send its output, so the other tests run meanwhile."""
    with gateway.server("throttled", gateway_bytes_per_second=20_000) as server:
        yield server, server.session().job(LONG_PRINT)


@pytest.fixture(scope="module")
def unthrottled_session(gateway, throttled_job):
    with gateway.server("unthrottled", gateway_bytes_per_second=0) as server:
        yield server.session()


def printed_bytes(run):
    return run["truncated"].get("stdout", {}).get("total_bytes")


def test_the_clients_certificate_authority_and_token_are_used(unthrottled_session):
    assert unthrottled_session.run("6 * 7")["result"] == 42


def test_output_that_the_rate_limit_drops_is_reported(unthrottled_session):
    run = unthrottled_session.run(LONG_PRINT)
    assert (printed_bytes(run), notices(run)) == (None, ["output_missed"])


@pytest.mark.parametrize(
    ("has_certificates", "token", "cause"), [(True, "x", "401"), (False, "secret", "CERTIFICATE")]
)
def test_wrong_credentials_are_refused_with_the_cause(
    gateway, monkeypatch, has_certificates, token, cause
):
    tls_settings = gateway.tls_settings if has_certificates else {}
    client = GatewayClient(url=gateway.url, auth_token=token, **tls_settings)
    monkeypatch.setattr(GatewayClient, "_instance", client)
    kernels = GatewayMappingKernelManager(kernel_spec_manager=GatewayKernelSpecManager())
    with pytest.raises(KernelUnavailable) as refusal:
        asyncio.run(KernelSpecs(kernels, ExecAgentSettings()).choose(None, None, None))
    assert cause in refusal.value.message


def test_throttled_output_keeps_under_the_rate_limit(throttled_job):
    server, job = throttled_job
    run = server.get(f"/runs/{job['run_id']}", wait_secs=100)
    assert (printed_bytes(run), notices(run)) == (160_001, [])
