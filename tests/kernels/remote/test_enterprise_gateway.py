import pytest

from . import conformance, engines

ENGINE = engines.enterprise_gateway
pytestmark = pytest.mark.timeout(600)  # the first test installs it


class TestConformance(conformance.Remote):
    pass
