"""Tools are found by the words in their names and descriptions."""

import pytest

from jupyter_exec_agent.toolbox.search import best_matches
from jupyter_exec_agent.toolbox.tool import Tool

DESCRIPTIONS = {
    "notify": "Tell the user when a github build fails.",
    "crm/getUserById": "Look a person up. " + "More on paging, fields and limits. " * 30,
    "readFile": "Return some text.",
    "github/get_issue": "Return one issue.",
    "github/list_issues": "Return the open ones.",
    "github/get_branch": "Return one branch.",
    "github/get_label": "Return one label.",
}


def search(query):
    tools = [Tool(name, text, {}, None) for name, text in DESCRIPTIONS.items()]
    return [tool.name for tool in best_matches(tools, query)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("files", ["readFile"]),
        ("issues", ["github/get_issue", "github/list_issues"]),
        ('"branch" NOT (*', ["github/get_branch"]),
        ("unheard of", []),
        ("", []),
    ],
)
def test_a_query_is_plain_words(query, expected):
    assert search(query) == expected


def test_a_word_in_a_name_counts_most_however_long_the_description():
    assert search("user")[0] == "crm/getUserById"


def test_a_servers_name_finds_its_tools_even_if_most_tools_are_its_own():
    assert set(search("github")[:4]) == {name for name in DESCRIPTIONS if name.startswith("github")}
