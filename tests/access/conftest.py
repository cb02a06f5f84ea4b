import contextlib
import re
import sys
from types import SimpleNamespace

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..support.network import (
    Greeter,
    Host,
    SealedServer,
    add_wheel,
    make_certificate,
    serve_folder,
)

collect_ignore_glob = [] if sys.platform == "linux" else ["*test_*.py"]
NAMES = ("data.example.test", "other.example.test", "a.cdn.example.test")


@pytest.fixture(scope="session")
def outside(tmp_path_factory):
    """What lies outside the sandbox: a site with a package index, and a database."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "data.csv").write_text("a,b\n1,2\n3,4\n")
    index = folder / "simple"
    add_wheel(index, "tiny-base", "1.0")
    add_wheel(index, "tiny-base", "2.0")
    files = {"tiny.py": "import tiny_base\nclass Box: pass\ndef main(): print('tiny runs')\n"}
    add_wheel(index, "tiny", "1.5", files, ["tiny-base", "packaging"], "tiny = tiny:main")
    certificate = tmp_path_factory.mktemp("tls") / "site.pem"
    with contextlib.ExitStack() as stack:
        yield SimpleNamespace(
            folder=folder,
            index=index,
            certificate=certificate,
            http=stack.enter_context(serve_folder(folder)),
            https=stack.enter_context(serve_folder(folder, make_certificate(certificate, *NAMES))),
            database=stack.enter_context(Host(Greeter)),
        )


@pytest.fixture(scope="session")
def start_sealed(outside, tmp_path_factory):
    """A context manager for a server that reaches `outside` by its names, and nothing else."""

    @contextlib.contextmanager
    def start(env=None, **settings):
        home = tmp_path_factory.mktemp("sealed")
        (home / "project").mkdir()
        trusted = home / "project/site.pem"
        trusted.write_bytes(outside.certificate.read_bytes())
        variables = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
        server = SealedServer(
            home,
            index_url=f"http://{outside.http.authority}/simple",
            env={**dict.fromkeys(variables, str(trusted)), **(env or {})},
            **settings,
        )
        for name in NAMES:
            server.add_name(name, ports={80: outside.http.port, 443: outside.https.port})
        server.add_name("db.example.test", ports={5432: outside.database.port})
        try:
            yield server.start()
        finally:
            server.stop()
        log = server.log.read_text()
        assert not re.search(r'jupyter_exec_agent/.*", line|never retrieved|was destroyed', log), (
            log
        )

    return start


@pytest.fixture(scope="module", params=CONFINING_BACKENDS)
def confined(request, require, start_sealed):
    """A server on each back end."""
    require(request.param)
    with start_sealed(isolation=request.param, warm_kernels=1) as server:
        server.backend = request.param
        yield server


@pytest.fixture
def agent(confined):
    session = confined.session()
    yield session
    session.close()
