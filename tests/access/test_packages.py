"""Packages from an index on loopback, installed for real kernels on both back ends."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from jupyter_exec_agent.access.packages import installer, pip_config
from jupyter_exec_agent.access.packages.requirements import normalize_requirement
from jupyter_exec_agent.sandbox.confinement import Confinement
from jupyter_exec_agent.settings import ExecAgentSettings, Paths

from ..sandbox.test_launcher import is_running
from ..support.commands import audit_lines, json_report, save_export
from ..support.network import add_wheel
from ..support.replies import notice
from ..support.server import notices, wait_for


def installations(server):
    return sorted(path.name for path in server.home.glob("data/exec-agent/*/packages/*"))


def add_source_package(index, name, marker_url):
    """Its build script calls `marker_url`, to show that it ran with a network."""
    script = f"import urllib.request; urllib.request.urlopen({marker_url!r})".encode()
    (index / name).mkdir(exist_ok=True)
    with tarfile.open(index / name / f"{name}-1.0.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo(f"{name}-1.0/setup.py")
        member.size = len(script)
        archive.addfile(member, io.BytesIO(script))


@pytest.mark.integration
def test_one_approval_gives_a_package_a_download_and_a_folder(agent, tmp_path):
    server = agent.server
    (tmp_path / "notes.txt").write_text("from outside")
    own_packages = sorted(Path(sys.prefix).glob("lib/*/site-packages/*"))
    missing = agent.run("total = 41\nimport tiny")
    assert f'session_id="{agent.id}", packages=["tiny"]' in notice(missing, "hint")

    request = agent.grant(packages=["Tiny >= 1"], hosts=["data.example.test"], read=[str(tmp_path)])
    assert request["packages"] == ["tiny>=1"]
    # It also needs `packaging`, which the kernel has.
    assert request["installed"] == {"tiny": "1.5", "tiny-base": "2.0"}
    assert request["restore"]["restored"] == ["total"]
    run = agent.run(
        "import tiny, urllib.request; box = tiny.Box()\n"
        "[total + 1, urllib.request.urlopen('https://data.example.test/data.csv').read(3).decode(),"
        f" open({str(tmp_path / 'notes.txt')!r}).read()]"
    )
    assert run["result"] == [42, "a,b", "from outside"]
    assert notices(run) == ["access_decided"]
    shell = agent.run("tiny && PYTHONPATH=src python -c 'import tiny_base'", language="shell")
    assert (shell["status"], shell["stdout"]) == ("completed", "tiny runs\n")
    assert agent.run("open(tiny.__file__, 'a')")["status"] == "failed"
    assert sorted(Path(sys.prefix).glob("lib/*/site-packages/*")) == own_packages

    lines = [json.loads(line) for line in audit_lines(agent).splitlines()]
    (approval,) = (line for line in lines if line.get("event") == "approved")
    assert approval["installed"] == request["installed"]

    fork = agent.fork(partial=True)
    assert "box" in [each["name"] for each in fork.created["restore"]["missing"]]
    for other in (server.session(), fork):
        assert other.run("import tiny_base")["status"] == "failed"
        other.close()

    server.revoke(request)
    for code in ("tiny", "python -c 'import tiny_base'"):
        assert agent.run(code, language="shell")["status"] == "failed"
    assert agent.value("total") == 41
    assert installations(server) == []


@pytest.mark.integration
def test_a_failed_install_grants_nothing_and_runs_no_build_script(start_sealed, outside):
    site = f"http://{outside.http.authority}"
    add_source_package(outside.index, "sourced", f"{site}/built")
    by_url = f"sourced @ {site}/simple/sourced/sourced-1.0.tar.gz"
    add_wheel(outside.index, "linked", "1", requires=[by_url])
    with start_sealed() as server:
        session = server.session()
        for packages, cause in (
            (["tiny", "sourced"], "Only wheels"),
            (["linked"], "Only wheels"),
            (["tiny-base==3"], "from versions: 1.0, 2.0"),
        ):
            request = server.decide(session.ask(packages=packages, hosts=["data.example.test"]))
            assert request["status"] == "failed"
            assert cause in request["error"]
            assert len(request["error"].splitlines()) <= 8
        assert (server.get("/grants")["grants"], installations(server)) == ([], [])
        run = session.run("import tiny")
        assert run["status"] == "failed"
        assert "from versions" in notice(run, "access_decided")
    assert "/built" not in [each.path for each in outside.http.requests]


@pytest.mark.integration
def test_a_project_grant_outlasts_a_restart_and_a_session_grant_ends_with_its_session(
    start_sealed, tmp_path
):
    with start_sealed(allowed_packages=["Tiny_*"]) as server:
        first = server.session()
        first.grant("project", packages=["tiny"])
        older = first.ask(packages=["tiny-base<2"], wait_secs=120)
        assert (older["status"], older["decided_by"]) == ("approved", None)
        assert "tiny-base 2.0" in notice(older, "packages_replaced")
        assert first.value("import tiny, tiny_base; tiny_base.VERSION") == "1.0"

        report = json_report(server.home, "replay", save_export(first, tmp_path))
        (cell,) = report["cells"]
        assert (cell["outcome"], cell["needed_access"][0]) == ("fails", "package tiny")

        # Asked for by name, a dependency gets a grant of its own. A wrong extra is pointed out.
        named = server.session().ask(packages=["tiny-base[nope]"], wait_secs=120)
        assert (named["installed"], notices(named)) == ({"tiny-base": "2.0"}, ["access_limited"])
        server.revoke(named)
        first.close()
        assert len(installations(server)) == 1
        server.stop()
        second = server.start().session()
        assert second.value("import tiny, tiny_base; tiny_base.VERSION") == "2.0"


@pytest.mark.integration
@pytest.mark.parametrize("ending", ["crash", "stop"])
def test_a_server_that_ends_during_an_install_leaves_nothing(start_sealed, outside, ending):
    with start_sealed() as server:
        session, seen = server.session(), len(outside.http.requests)
        request = session.ask(packages=["endless"], hosts=["data.example.test"])
        assert server.decide(request, wait_secs=0)["is_applying"]
        wait_for(lambda: outside.http.requests[seen:])
        assert session.value("1 + 1") == 2
        processes = server.descendants()
        getattr(server, ending)()
        wait_for(lambda: not any(map(is_running, processes)))
        server.start()
        assert server.get(f"/access-requests/{request['request_id']}")["status"] == "failed"
        assert (server.get("/grants")["grants"], installations(server)) == ([], [])


@pytest.mark.integration
@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_pips_sandbox_has_neither_the_project_nor_the_workspace(require, tmp_path, backend):
    require(backend)
    settings = ExecAgentSettings(isolation=backend, state_dir=str(tmp_path / "state"))
    paths = Paths.of(settings, tmp_path / "project")
    private = paths.state / "draft"
    files = [paths.root / "data", paths.workspace / "data", paths.state / "key", tmp_path / "cert"]
    for file in (*files, private / "own"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(file.name + " ")
    confinement = Confinement(settings, paths)
    policy = confinement.installer_policy(Path(sys.executable).resolve(), [tmp_path / "cert"])
    argv = ["cat", *map(str, files), "own"]
    env = {"HOME": str(private), "PATH": os.defpath}
    command = confinement.wrap(policy, argv, env, private, private)
    assert subprocess.run(command, capture_output=True, cwd=private).stdout == b"cert own "


@pytest.mark.parametrize(
    ("given", "normal"),
    [
        ("Scikit_Learn", "scikit-learn"),
        (" pandas [XML, excel] >= 2, <3 ", "pandas[excel,xml]<3,>=2"),
        ("torch==2.4.0+cpu", "torch==2.4.0+cpu"),
    ],
)
def test_a_package_is_named_as_it_will_be_installed(given, normal):
    assert normalize_requirement(given) == normalize_requirement(normal) == normal


@pytest.mark.parametrize(
    "given",
    [
        *("", "*", "-e .", "--pre", "-r r.txt", "./pkg", "/tmp/x", "a b", "a\n--pre", "x.whl"),
        *("git+https://a.test/b", "x @ https://a.test/x.whl", "x; os_name=='posix'", "x===../y"),
    ],
)
def test_a_url_a_path_or_an_option_is_no_package(given):
    with pytest.raises(ValueError, match="name"):
        normalize_requirement(given)


def test_pips_environment_does_not_see_the_systems_packages(tmp_path):
    installer._write_empty_environment(tmp_path, Path(sys.executable).resolve())
    code = "import sys; print([path for path in sys.path if path.endswith('-packages')])"
    assert subprocess.check_output([tmp_path / "bin/python", "-Ic", code]) == b"[]\n"


def test_only_pips_settings_about_the_index_are_taken():
    listing = (
        "global.index-url='https://a.test/simple'\nglobal.target='/elsewhere'\n"
        "install.find-links='\\n/a\\n/b'\n:env:.index-url='https://u:p=@b.test/simple'\n"
        "global.no-binary=':all:'\n"
    )
    expected = {"index-url": "https://u:p=@b.test/simple", "find-links": "\n/a\n/b"}
    assert pip_config.parse_listing(listing) == expected


def test_an_index_that_is_down_is_not_taken_for_a_lack_of_wheels():
    retry = "WARNING: Retrying (Retry(total=%d)) after connection broken by 'refused': /simple/x/\n"
    output = "".join(retry % n for n in range(5)) + "ERROR: No matching distribution found for x"
    assert installer.cause_of_failure(output).splitlines() == output.splitlines()[-2:]


def test_a_key_in_the_indexs_path_is_kept_from_the_agent():
    config = pip_config.PipConfig({"PIP_INDEX_URL": "https://a.test/s3cret/simple/"}, [])
    assert config.redact("refused: /s3cret/simple/x/") == "refused: /…/simple/x/"
