"""The schema of the Jupyter event that tells front ends that a session has changed.

Every subscriber receives the event, so it holds only ids. Front ends fetch the content.
"""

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
        "job_ids": {**_IDS, "description": "Those runs that are jobs with a new status."},
        "attention": {"type": "boolean", "description": "Whether GET /attention has changed."},
        "access": {"type": "boolean", "description": "Whether requests or grants have changed."},
    },
}
