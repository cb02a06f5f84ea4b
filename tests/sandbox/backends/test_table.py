"""The table of back ends agrees with the other places that list their names."""

from typing import get_args

from jupyter_exec_agent.models import Isolation
from jupyter_exec_agent.sandbox.backends import BACKENDS, CONFINING_BACKENDS
from jupyter_exec_agent.settings import ExecAgentSettings


def test_the_api_and_the_setting_name_exactly_the_back_ends_in_the_table():
    assert set(get_args(Isolation.model_fields["backend"].annotation)) == set(BACKENDS)
    assert set(ExecAgentSettings.isolation.values) == {*BACKENDS, "auto", "required"}


def test_bubblewrap_is_preferred_to_landlock():
    assert list(CONFINING_BACKENDS)[:2] == ["bubblewrap", "landlock"]
