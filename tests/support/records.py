"""Stored records, for tests that need no store."""

from jupyter_exec_agent.record.records import RunRecord


def run_record(**fields):
    required = {
        "run_id": "run-1",
        "session_id": "sess-1",
        "first_line": "",
        "language": "python",
        "isolation": "none",
        "max_output_bytes": 1000,
    }
    return RunRecord(**required | fields)
