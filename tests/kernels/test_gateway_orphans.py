"""A kernel left on a gateway is forgotten only once the gateway says that it is gone."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from jupyter_server.gateway.gateway_client import GatewayClient, RetryableHTTPClient
from tornado.httpclient import HTTPClientError

from jupyter_exec_agent.kernels.gateway import shut_down_orphans


@pytest.mark.parametrize(
    ("answer", "is_forgotten"),
    [
        (SimpleNamespace(code=204), True),
        (HTTPClientError(404), True),
        (HTTPClientError(500), False),
        (socket.gaierror(), False),
        (TimeoutError(), False),
    ],
    ids=["deleted", "already gone", "gateway fails", "unknown host", "no answer"],
)
def test_an_orphans_marker_is_kept_while_the_kernel_may_live(
    tmp_path, monkeypatch, answer, is_forgotten
):
    async def fetch(*_, **__):
        if isinstance(answer, Exception):
            raise answer
        return answer

    monkeypatch.setattr(RetryableHTTPClient, "fetch", fetch)
    monkeypatch.setattr(GatewayClient, "_instance", GatewayClient())
    (marker := tmp_path / "kernel-1").touch()
    asyncio.run(shut_down_orphans(tmp_path))
    assert marker.exists() != is_forgotten
