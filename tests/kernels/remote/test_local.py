"""A local kernel passes the same suite, as the reference for the remote ones."""

import pytest

from . import conformance, engines


@pytest.fixture(scope="module")
def engine(server):
    return engines.Engine(server)


class TestConformance(conformance.AnyKernelSuite):
    pass
