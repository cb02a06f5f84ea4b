import pytest

pytest.register_assert_rewrite("tests.kernels.remote.conformance")


@pytest.fixture(scope="module")
def engine(request, tmp_path_factory):
    """The engine that the test module names in `ENGINE`. All its tests share it."""
    with request.module.ENGINE(tmp_path_factory.mktemp("engine")) as started:
        yield started
