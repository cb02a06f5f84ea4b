"""A reader who follows the tutorial sees what it shows."""

import pytest

from .support.examples import TUTORIAL, assert_replies_match, examples_on, run_page

pytestmark = pytest.mark.integration


@pytest.mark.needs("curl", "curl")
@pytest.mark.needs("jq", "jq")
def test_the_tutorials_commands_print_the_replies_that_it_shows(server, require):
    require("bubblewrap")  # a reply names it
    printed = run_page(TUTORIAL, server)

    _install_and_start, *steps = examples_on(TUTORIAL)
    assert list(printed) == steps
    assert_replies_match(printed)
