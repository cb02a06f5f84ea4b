"""Grants for a server that is not root's, with its project, wheels and data in a home folder."""

import os

import pytest

from jupyter_exec_agent.sandbox.backends import CONFINING_BACKENDS

from ..support.account import account
from ..support.network import add_wheel
from ..support.refusals import refused

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("backend", CONFINING_BACKENDS)
def test_every_kind_of_grant_works_and_opens_no_more_of_the_home(require, outside, backend):
    require(backend)
    with account(backend, as_ordinary_user=True) as user:
        home, site = user.home, outside.http.authority
        add_wheel(home / "wheels", "tiny", "1.0")
        user.write(".ssh/authorized_keys", "")
        pip = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": "~/wheels/tiny",
        }
        with user.server(env=pip) as server:
            session = server.session()
            session.value("import pathlib, urllib.request")
            session.grant(packages=["tiny"], hosts=[site], read=["~/datasets"], write=["~/results"])
            assert session.value(f"urllib.request.urlopen('http://{site}/').status") == 200
            session.value(
                f"import tiny; home = pathlib.Path({str(home)!r})\n"
                "(home / 'results/new').write_text((home / 'datasets/table.csv').read_text())"
            )
            assert (home / "results/new").read_text() == "a\n1\n"
            for code in ("(home / 'diary.txt').read_text()", "(home / 'datasets/x').touch()"):
                assert session.run(code)["status"] == "failed"
            body = {"reason": "Please.", "write": ["~/.ssh"]}
            reply = server.http.post(f"{session.path}/access-requests", json=body)
            assert ".ssh" in refused(reply, 403, "forbidden")
