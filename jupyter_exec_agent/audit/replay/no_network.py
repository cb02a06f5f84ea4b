"""Gives a replay's kernel a proxy that refuses every host, with the errors of a session's."""

import logging

from ...hosts import Target
from ...kernels.kernel import Kernel
from ...network.dialer import Dialer
from ...network.proxy import KernelProxy
from ...network.rules import HostRule, Refused


class _NothingGranted:
    def rules(self) -> list[HostRule]:
        return []

    def on_traffic(self, target: Target) -> None:
        raise AssertionError("a replay has reached a host")

    def on_refused(self, refusal: Refused) -> None:
        pass

    def on_unreachable(self, target: Target, cause: str) -> None:
        pass

    def on_cut(self, target: Target) -> None:
        pass


async def refuse_all_hosts(kernel: Kernel) -> None:
    """The proxy ends with the kernel."""
    log = logging.getLogger(__name__)
    await KernelProxy.start(kernel, _NothingGranted(), Dialer(lambda: None), log)
