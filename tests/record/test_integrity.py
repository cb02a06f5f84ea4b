"""A run's files are checked against its row, even where the row has no checksums."""

import json

import pytest

from jupyter_exec_agent.record.integrity import Gap, StoredRun
from jupyter_exec_agent.record.records import LogTotals, OutputRecord

from ..support.records import run_record

DISPLAY = json.dumps({"output_type": "display_data", "data": {"text/plain": "a"}}).encode()


def finished_run(folder, **fields):
    return StoredRun(run_record(status="completed", **fields), folder)


@pytest.mark.parametrize(
    ("content", "is_intact"),
    [(DISPLAY, True), (DISPLAY[:-3], False), (b"[]", False), (b"{}", False), (b"\xff", False)],
)
def test_an_output_without_a_checksum_must_be_a_whole_display(tmp_path, content, is_intact):
    (tmp_path / "1.json").write_bytes(content)
    run = finished_run(tmp_path, outputs=[OutputRecord(kind="display_data", at=0, blob="1.json")])
    assert run.gaps == ([] if is_intact else [Gap("output 1", "damaged")])
    assert run.file("1.json") == (content if is_intact else None)


def test_an_emptied_summary_without_a_checksum_is_shown_as_damaged(tmp_path):
    (tmp_path / "task-summary.json").write_bytes(DISPLAY)
    (tmp_path / "task-summary.md").write_text("\n")
    run = finished_run(tmp_path, summaries=["task"])
    assert "task summary of run-1 is damaged" in run.summary_markdown("task")


@pytest.mark.parametrize(("log", "gaps"), [("a\nb\n", []), ("a\n", [Gap("stdout", "damaged")])])
def test_a_log_without_a_checksum_must_have_its_lines(tmp_path, log, gaps):
    (tmp_path / "stdout").write_text(log)
    assert finished_run(tmp_path, logs={"stdout": LogTotals(lines=2)}).gaps == gaps


def test_a_file_that_cannot_be_read_is_damaged(tmp_path):
    (tmp_path / "stdout").mkdir()
    (tmp_path / "1.json").mkdir()
    output = OutputRecord(kind="display_data", at=0, blob="1.json")
    run = finished_run(tmp_path, logs={"stdout": LogTotals(size=0, crc32=0)}, outputs=[output])
    assert run.gaps == [Gap("stdout", "damaged"), Gap("output 1", "damaged")]
