from . import conformance, engines

ENGINE = engines.local


class TestConformance(conformance.Anywhere):
    pass
