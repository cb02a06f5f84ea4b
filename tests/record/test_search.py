"""The index finds exactly the runs that reading all of them would."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.record.records import RunRecord
from jupyter_exec_agent.record.search import RunSearch, search_runs
from jupyter_exec_agent.record.search_terms import normalize
from jupyter_exec_agent.record.store import NEWEST, Store

from .test_store import folder  # noqa: F401 (a fixture)

CODE = [
    'frame = pd.DataFrame({"Zürich": "100%"})',
    "model.fit(x_train)  # STRASSE, Straße",
    "print('北京的销售额', 'ＡＢＣ')",  # noqa: RUF001
    "abc bcd NOT OR \0 * ^ e\u0301te\u0301",
    "# " + "long " * 20_000 + "needle",
]


def add_run(store, number, code, **fields):
    fields = {"language": "python", "isolation": "none", "max_output_bytes": 1, **fields}
    store.add_run(RunRecord(run_id=f"run-{number}", session_id="s", first_line="", **fields), code)


def found(store, **conditions):
    return [run.run_id for _, run in search_runs(store, RunSearch(**conditions), NEWEST, 500)]


@pytest.fixture
def store(folder):  # noqa: F811
    with closing(Store(folder)) as opened:
        for number, code in enumerate(CODE):
            status = "failed" if number % 2 else "completed"
            add_run(opened, number, code, status=status, created_at=day(number + 1))
        yield opened


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


@pytest.mark.parametrize(
    ("query", "run_ids"),
    [
        ("zurich FRAME", ["run-0"]),
        ("fit( straße", ["run-1"]),
        ("销售", ["run-2"]),
        ("abc", ["run-3", "run-2"]),
        ("été", ["run-3"]),
        ("abcd", []),
        ("needle", ["run-4"]),
        ("run-1", ["run-1"]),
        ("6 *", ["r"]),  # stored before there was an index
    ],
)
def test_a_run_has_every_word_in_any_case_and_with_any_accents(store, query, run_ids):
    assert found(store, query=query) == run_ids


def test_any_text_is_only_text(store):
    alphabet = "".join(sorted(set("".join(CODE))))
    pieces = st.builds(
        lambda code, at, size: code[at : at + size],
        st.sampled_from(CODE),
        st.integers(0, 40),
        st.integers(1, 8),
    )
    texts = {"r": "6 * 7"} | {f"run-{n}": normalize(code) for n, code in enumerate(CODE)}

    @given(pieces | st.text(alphabet, max_size=4) | st.text(max_size=4))
    @settings(derandomize=True, deadline=None)
    def check(query):
        words = normalize(query).split()
        expected = [run_id for run_id, text in texts.items() if all(w in text for w in words)]
        assert found(store, query=query) == expected[::-1]

    check()


def test_statuses_and_dates_narrow_the_search(store):
    assert found(store, statuses=["failed"]) == ["run-3", "run-1"]
    assert found(store, created_after=day(2), created_before=day(4)) == ["run-2", "run-1"]
    assert found(store, query="abc", statuses=["failed"], created_after=day(4)) == ["run-3"]


def test_matches_are_found_beyond_many_near_misses(store):
    add_run(store, "wanted", "abcd")
    for number in range(10, 260):
        add_run(store, number, "abc bcd")
    assert found(store, query="abcd") == ["run-wanted"]


def test_no_search_sorts_or_reads_the_table_of_runs(store):
    asked = []
    store._db.set_trace_callback(asked.append)
    found(store, query="fit", statuses=["failed"], session_id="s")
    found(store, statuses=["failed", "timeout"], created_before=day(1))
    store._db.set_trace_callback(None)
    for sql in (sql for sql in asked if sql.startswith("SELECT seq")):
        for *_, step in store.query(f"EXPLAIN QUERY PLAN {sql}"):
            assert not step.startswith(("SCAN runs", "USE TEMP")), sql


def test_a_deleted_session_leaves_nothing_in_the_index(store):
    store.delete_session("s")
    assert store.query("SELECT * FROM run_terms") == []
