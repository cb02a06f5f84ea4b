"""Tells front ends what to fetch. Every subscriber gets the event, so it holds no content."""

from typing import Any

SCHEMA_ID = "urn:jupyter-exec-agent:change:v1"
_IDS = {"type": "array", "items": {"type": "string"}}
SCHEMA: dict[str, Any] = {
    "$id": SCHEMA_ID,
    "version": "1",
    "title": "An agent session changed",
    "type": "object",
    "required": ["session_id", "state", "run_ids", "job_ids"],
    "properties": {
        "session_id": {"type": "string"},
        "state": {"enum": ["starting", "idle", "busy", "stopped", "closed", "deleted"]},
        "run_ids": {**_IDS, "description": "Runs that are new, or have a new status or output."},
        "job_ids": {**_IDS, "description": "Those among them that are jobs with a new status."},
    },
}
