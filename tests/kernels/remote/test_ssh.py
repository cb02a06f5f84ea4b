import pytest

from . import conformance, engines

ENGINE = engines.ssh
pytestmark = [pytest.mark.needs("/usr/sbin/sshd", "openssh-server"), pytest.mark.needs_root]


class TestConformance(conformance.Remote):
    pass
