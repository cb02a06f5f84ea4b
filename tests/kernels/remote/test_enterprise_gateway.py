"""Kernels on a Jupyter Enterprise Gateway."""

import pytest

from . import conformance, engines

ENGINE = engines.enterprise_gateway
pytestmark = [
    pytest.mark.integration,
    pytest.mark.timeout(600),  # the first test installs the gateway
]


class TestConformance(conformance.RemoteKernelSuite):
    pass
