from jupyter_exec_agent.record.lineage import Lineage, Step


def restore(run_id, to, is_fresh=False):
    return Step(run_id, is_fresh, True, to)


def test_a_restart_begins_a_new_line_and_a_restore_continues_an_old_one():
    steps = [Step("a", True), Step("b"), Step("c", True), restore("r", "a", True), Step("d")]
    lineage = Lineage(steps)
    assert [lineage.ancestry(state) for state in ("b", "c", "d", None)] == [
        ["a", "b"],
        ["c"],
        ["a", "r", "d"],
        [],
    ]
    assert [lineage.state_before(step.run_id) for step in steps] == [None, "a", None, None, "r"]


def test_a_restore_undoes_what_it_leaves_and_no_earlier_interpreters_runs():
    lineage = Lineage([Step("old", True), Step("a", True), Step("b"), Step("c", True), Step("d")])
    assert lineage.left_out_by_restoring("d") == []
    assert lineage.left_out_by_restoring("a") == ["b", "c", "d"]
    assert lineage.left_out_by_restoring(None) == ["c", "d"]
    crossed = Lineage([Step("a", True), Step("b", True), restore("r", "a")])
    assert crossed.left_out_by_restoring("b") == ["a", "r"]


def test_a_forged_cycle_ends():
    lineage = Lineage([restore("a", "b"), Step("b"), restore("a", "b")])
    assert len(lineage.ancestry("b")) <= 3
