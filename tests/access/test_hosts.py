"""Granted hosts, reached from real kernels on both back ends."""

import json
import subprocess

import pytest

from ..support.network import PRIVATE, Host, Upstream
from ..support.replies import cell_of, notice
from ..support.server import notices, wait_for

pytestmark = pytest.mark.integration

CSV = "a,b\n1,2\n3,4\n"
CLIENTS = """
import asyncio, urllib.request
import aiohttp, httpx, pandas, requests

async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.get(url) as reply:
        return await reply.text()

async def with_async_httpx(url):
    async with httpx.AsyncClient() as client:
        return (await client.get(url)).text

async def fetch_all(url):
    return {
        "urllib": urllib.request.urlopen(url).read().decode(),
        "requests": requests.get(url).text,
        "httpx": httpx.get(url).text,
        "async httpx": await with_async_httpx(url),
        "aiohttp": await with_aiohttp(url),
        "pandas": pandas.read_csv(url).to_csv(index=False),
    }
"""


def fetch(url):
    return f"import urllib.request; urllib.request.urlopen({url!r}).read().decode()"


def talk(host, port):
    return (
        f"import socket\nfile = socket.create_connection(({host!r}, {port})).makefile('rwb', 0)\n"
        "file.write(b'select\\n'); (file.readline() + file.readline()).decode()"
    )


def test_pythons_clients_work_unchanged_once_a_host_is_granted(agent, outside):
    agent.value(f"{CLIENTS}\nkept = 42")
    kernel_id = agent.server.get(agent.path)["kernel_id"]
    agent.grant(hosts=["data.example.test", outside.http.authority])
    for site in ("http://data.example.test", "https://data.example.test"):
        texts = agent.value(f"await fetch_all('{site}/data.csv')")
        assert texts == dict.fromkeys(texts, CSV)
    texts = agent.value(f"await fetch_all('http://{outside.http.authority}/data.csv')")
    assert texts == dict.fromkeys(texts, CSV)
    assert agent.value("kept") == 42
    assert agent.server.get(agent.path)["kernel_id"] == kernel_id

    assert agent.value("requests.get('http://data.example.test/unsized').text") == "all of it"
    posted = "requests.post('http://data.example.test/', data=%s).text"
    assert agent.value(f"len({posted % 'bytes(3_000_000)'})") == 3_000_000
    assert agent.value(posted % "iter([b'in ', b'chunks'])") == "in chunks"
    many = "await asyncio.gather(*[with_aiohttp('http://data.example.test/data.csv') for _ in range(200)])"  # noqa: E501
    assert agent.value(f"len(set({many}))") == 1
    child = f"python -c \"{fetch('https://data.example.test/data.csv')}; print('done')\""
    assert agent.run(child, language="shell")["stdout"] == "done\n"


def test_a_refusal_gives_the_exact_call_and_looks_no_name_up(agent):
    call = f'execution_request_access(session_id="{agent.id}", hosts=[%s], reason="…")'
    for code, host in (
        (fetch("https://unasked.example.test/"), "unasked.example.test"),
        (fetch("http://unasked.example.test:8080/"), "unasked.example.test:8080"),
        (talk("unasked.example.test", 5432), "unasked.example.test:5432"),
        (talk(PRIVATE, 80), f"{PRIVATE}:80"),
    ):
        run = agent.run(code)
        assert run["status"] == "failed"
        assert call % f'"{host}"' in notice(run, "sandbox_denied")
        assert run["hosts"] == []
    caught = f"try:\n {fetch('https://caught.example.test/')}\nexcept OSError: pass"
    assert [notices(agent.run(caught)) for _ in range(2)] == [["sandbox_denied"]] * 2
    pip = agent.run(
        "pip install --isolated -q --retries 0 -i https://index.example.test x", language="shell"
    )
    assert "packages by name" in notice(pip, "sandbox_denied")
    assert not {"unasked.example.test", "caught.example.test"} & set(agent.server.lookups())


def test_another_session_a_fork_another_host_or_port_get_nothing(agent, outside):
    server, url = agent.server, "http://data.example.test/data.csv"
    agent.grant(hosts=["data.example.test", outside.database.authority])
    assert agent.value(fetch(url)) == CSV
    socket_path = agent.value("import os; os.environ['EXEC_PROXY_SOCKET']")
    borrow = (
        f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({socket_path!r})\n"
        f"s.sendall(b'GET {url} HTTP/1.0\\r\\n\\r\\n'); assert s.recv(100)"
    )
    seen = len(outside.http.requests)
    for other in (server.session(), agent.fork()):
        for code in (fetch(url), talk("127.0.0.1", outside.database.port), borrow):
            assert other.run(code)["status"] == "failed"
        other.close()
    for code in (
        fetch("http://other.example.test/data.csv"),
        fetch("http://www.data.example.test/data.csv"),
        fetch(f"http://{outside.http.authority}/data.csv"),
        talk("data.example.test", 5432),
    ):
        run = agent.run(code)
        assert (run["status"], notices(run)) == ("failed", ["sandbox_denied"])
    assert len(outside.http.requests) == seen


def test_a_redirect_is_checked_and_the_record_has_the_hosts_of_each_run(agent):
    agent.grant(hosts=["data.example.test", "*.cdn.example.test"])
    redirect = "http://data.example.test/redirect?to=https://%s/data.csv"
    refused = agent.run(fetch(redirect % "other.example.test"))
    assert 'hosts=["other.example.test"]' in notice(refused, "sandbox_denied")
    followed = agent.run(fetch(redirect % "a.cdn.example.test"))
    assert followed["result"] == CSV
    hosts = ["data.example.test:80", "a.cdn.example.test:443"]
    assert followed["hosts"] == cell_of(agent, followed).metadata.exec_agent.hosts == hosts

    agent.value(
        "import http.client; kept = http.client.HTTPSConnection('data.example.test')\n"
        "def get(): kept.request('GET', '/data.csv'); return kept.getresponse().read()\nget()"
    )
    assert agent.run("get()")["hosts"] == ["data.example.test:443"]
    assert agent.run("1")["hosts"] == []


@pytest.mark.parametrize("url", ["http://data.example.test", "https://data.example.test", None])
def test_a_revocation_ends_open_connections(agent, outside, url):
    url = url or f"http://{outside.http.authority}"
    host = url.partition("://")[2]
    request = agent.grant(hosts=[host])
    job = agent.job(
        f"import urllib.request\nreply = urllib.request.urlopen('{url}/endless')\n"
        "print('reading', flush=True)\nwhile reply.read(100): pass"
    )
    path = f"/runs/{job['run_id']}"
    wait_for(lambda: agent.server.get(path)["stdout"])
    agent.server.revoke(request)
    ended = agent.server.get(path, wait_secs=60)
    assert ended["terminal"]
    assert host in notice(ended, "access_revoked")
    assert "incomplete" in notice(ended, "host_unreachable")
    if url == "http://data.example.test":  # the reply has no length, and must not look whole
        assert ended["status"] == "failed"
    denial = notice(agent.run(fetch(f"{url}/data.csv")), "sandbox_denied")
    assert ("revoked" in denial, "execution_request_access" in denial) == (True, False)


def test_a_name_is_checked_again_at_each_connection(agent, outside):
    server, name = agent.server, f"moving-{agent.id}.example.test"
    server.add_name(name)
    agent.grant(hosts=[name, f"{name}:{outside.http.port}"])
    assert agent.value(fetch(f"http://{name}/data.csv")) == CSV
    seen = len(outside.http.requests)
    for address in ("127.0.0.1", "169.254.0.9", PRIVATE):
        server.add_name(name, address, {outside.http.port: outside.http.port})
        run = agent.run(fetch(f"http://{name}:{outside.http.port}/data.csv"))
        assert address in notice(run, "sandbox_denied")
    assert len(outside.http.requests) == seen

    again = agent.ask(hosts=[f"{name}:{outside.http.port}"])
    assert (again["status"], again["items"][0]["is_private"]) == ("pending", True)
    server.decide(again)
    assert agent.value(fetch(f"http://{name}:{outside.http.port}/data.csv")) == CSV


def test_a_granted_host_that_is_down_is_not_blamed_on_the_sandbox(agent):
    agent.grant(hosts=["data.example.test:81", "unknown.example.test"])
    for url in ("http://data.example.test:81/", "https://unknown.example.test/"):
        run = agent.run(fetch(url))
        assert [code for code in notices(run) if code != "access_decided"] == ["host_unreachable"]


def test_a_python_driver_reaches_a_granted_port(agent, outside):
    agent.grant(hosts=["db.example.test:5432", outside.database.authority])
    assert agent.value(talk("db.example.test", 5432)) == "ready\nSELECT\n"
    assert agent.value(talk("localhost", outside.database.port)) == "ready\nSELECT\n"


@pytest.mark.needs("curl", "curl")
def test_other_programs_reach_hosts_under_bubblewrap_and_are_told_under_landlock(
    agent, outside, tmp_path
):
    request = agent.grant(hosts=["data.example.test", "db.example.test:5432"])
    curl = agent.run("curl -sSf https://data.example.test/data.csv", language="shell")
    if agent.server.backend == "landlock":
        assert curl["status"] == "failed"
        assert "only Python" in notice(curl, "sandbox_denied")
        return
    assert curl["stdout"] == CSV

    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.test", "-C", tmp_path]
    bare = outside.folder / "repo.git"
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "first", "--allow-empty"], check=True)
    subprocess.run([*git, "clone", "-q", "--bare", ".", bare], check=True)
    subprocess.run(["git", "-C", bare, "update-server-info"], check=True)
    clone = (
        "cd $TMPDIR; GIT_SSL_CAINFO=$SSL_CERT_FILE git clone -q https://data.example.test/repo.git"
        " && git -C repo log --format=%s"
    )
    assert agent.run(clone, language="shell")["stdout"] == "first\n"

    # Like a compiled driver, bash knows of no proxy.
    driver = "exec 3<>/dev/tcp/db.example.test/5432 && echo select >&3 && head -2 <&3"
    assert agent.run(driver, language="shell")["stdout"] == "ready\nSELECT\n"
    agent.server.revoke(request)
    assert agent.run(driver, language="shell")["status"] == "failed"


def test_a_plain_request_reaches_only_the_host_that_was_checked(agent, outside):
    agent.grant(hosts=["data.example.test"])
    first = "GET http://data.example.test/data.csv HTTP/1.1\r\nHost: other.example.test\r\n\r\n"
    second = "GET http://other.example.test/data.csv HTTP/1.1\r\nHost: other.example.test\r\n\r\n"
    send = (
        "import os, socket; s = socket.socket(socket.AF_UNIX)\n"
        "s.connect(os.environ['EXEC_PROXY_SOCKET']); s.sendall(%r); s.makefile().read()"
    )
    seen = len(outside.http.requests)
    assert agent.value(send % (first + second).encode()).count("200 OK") == 1
    assert [each.headers["Host"] for each in outside.http.requests[seen:]] == ["data.example.test"]
    for junk in (
        b"\x16\x03\x01junk\r\n\r\n",
        b"GET / HTTP/1.0\r\n\r\n",
        b"CONNECT x HTTP/1.0\r\n\r\n",
    ):
        assert agent.value(send % junk).startswith("HTTP/1.1 400")


def test_the_servers_own_proxy_is_used_and_its_login_stays_hidden(start_sealed, outside):
    with Host(Upstream) as upstream:
        upstream.tunnel_port = outside.https.port
        url = f"http://me:s%40fe@{upstream.authority}"
        env = {"http_proxy": url, "HTTPS_PROXY": url, "no_proxy": "other.example.test"}
        hosts = ["*.example.test", outside.http.authority]
        with start_sealed(env=env, allowed_hosts=hosts) as server:
            session = server.session()
            assert session.value(fetch("https://data.example.test/data.csv")) == CSV
            assert session.value(fetch("http://far.example.test/x")) == "from the upstream proxy"
            assert session.value(fetch("http://other.example.test/data.csv")) == CSV
            assert session.value(fetch(f"http://{outside.http.authority}/data.csv")) == CSV
            assert "s%40fe" not in json.dumps(session.value("import os; dict(os.environ)"))
    assert [(each.command, each.path) for each in upstream.requests] == [
        ("CONNECT", "data.example.test:443"),
        ("GET", "http://far.example.test/x"),
    ]
    logins = {each.headers["Proxy-Authorization"] for each in upstream.requests}
    assert logins == {"Basic bWU6c0BmZQ=="}
