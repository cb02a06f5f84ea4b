import pytest

from jupyter_exec_agent.network.rules import Refused
from jupyter_exec_agent.sandbox.remedies import Remedies
from jupyter_exec_agent.sessions.hints.refusals import explain_refusals

REFUSALS = [Refused("a.test:443 has not been granted", "a.test")]


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("%pip install -q 'scipy>=1.11' polars", 'packages=["scipy>=1.11", "polars"]'),
        ("pip install tabulate > /dev/null && echo done", 'packages=["tabulate"]'),
        ("pip install -r requirements.txt", "packages by name"),
        ("requests.get(url)", 'hosts=["a.test"]'),
    ],
)
def test_pip_is_told_to_ask_for_packages_and_not_for_hosts(code, advice):
    text = explain_refusals(REFUSALS, code, Remedies("session-1"))
    assert advice in text
    assert ("hosts=" in text) == ("pip" not in code)
