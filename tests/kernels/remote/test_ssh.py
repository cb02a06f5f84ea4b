"""Kernels that a third party's provisioner starts over SSH."""

import pytest

from . import conformance, engines

ENGINE = engines.ssh
pytestmark = [
    pytest.mark.integration,
    pytest.mark.needs("/usr/sbin/sshd", "openssh-server"),
    pytest.mark.needs_root,
]


class TestConformance(conformance.RemoteKernelSuite):
    pass
