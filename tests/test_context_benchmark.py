"""The context benchmark's check that replies hold the facts that an analysis needs."""

import asyncio

import pytest
from threadpoolctl import threadpool_limits

from benchmarks.context.analysis import STEPS
from benchmarks.context.expected import expected_facts
from benchmarks.context.facts import Fact, missing_from
from benchmarks.context.players import Ours
from benchmarks.context.transcript import Transcript

INCOME = Fact("describe", "income", ["income", "count", 1923, "mean", 52011.37])


@pytest.fixture(scope="module")
def facts():
    """Fitted on one thread. While other tests hold the cores, more would spin for each other."""
    with threadpool_limits(1):
        return expected_facts()


@pytest.mark.parametrize(
    "reply",
    [
        "       age        income\ncount  2000.0  1923.000000\nmean   44.5  52011.370000",
        ",age,income\ncount,2000,1923\nmean,44.5,52011.4",
        "income\ncount\t1.923e+03\nmean\t5.2011e+04",
    ],
)
def test_a_fact_is_found_in_any_layout(reply):
    assert INCOME.is_in(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "age ...\ncount 2000 ...\nmean 44.5 ...",
        "net_income\ncount 1923\nmean 52011.37",
        "income\ncount 1924\nmean 52011.37",
        "income\ncount 1923\nmean 5.1e+04",
        "income\ncount 1923\nmean -52011.37",
        "income\ncount 52011.37\nmean 1923",
    ],
)
def test_a_hidden_wrong_or_misplaced_value_is_not_the_fact(reply):
    assert not INCOME.is_in(reply)


def test_a_server_that_says_nothing_fails_every_step(facts):
    silence = Transcript("silent", instructions="", tools=[])
    assert list(missing_from(silence, facts)) == [step.name for step in STEPS]


def test_our_replies_hold_every_fact_that_the_analysis_needs(start_server, facts):
    server = start_server(env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"})
    transcript = asyncio.run(Ours.play(server.url, server.token, server.root))
    assert missing_from(transcript, facts) == {}
