from . import conformance, engines

ENGINE = engines.kernel_gateway


class TestConformance(conformance.Remote):
    pass
