"""The names of the members of an exported zip, and the format of its list of hashes."""

import re

SUMS_FILE = "SHA256SUMS"
AUDIT_LINES_FILE = "audit.jsonl"
MISSING_FILE = "MISSING.txt"

# `sha256sum` escapes these in a name, and then starts the line with a backslash.
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
# Release 0.1.0 did not escape names, so a name in its zips may span several lines.
_SUMS_LINE = re.compile(r"(\\?)([0-9a-f]{64})  (.*?)\n(?=\\?[0-9a-f]{64}  |\Z)", re.DOTALL)


def log_name(run_id: str, stream: str) -> str:
    return f"logs/{run_id}.{stream}.txt"


def attachment_name(path: str) -> str:
    """The member for the workspace's `.execution_artifacts/<session>/<run>/<name>`."""
    run_and_name = path.split("/", 2)[-1]
    return f"attachments/{run_and_name}"


def escape_name(name: str) -> str:
    return name.translate(str.maketrans(_ESCAPES))


def format_sums_line(sha256: str, name: str) -> bytes:
    escaped = escape_name(name)
    prefix = "" if escaped == name else "\\"
    return f"{prefix}{sha256}  {escaped}\n".encode()


def parse_sums(text: str) -> dict[str, str]:
    """Each member's SHA-256, by its name."""
    sums = {}
    for is_escaped, sha256, name in _SUMS_LINE.findall(text):
        if is_escaped:
            name = re.sub(r"\\[\\nr]", lambda escape: _UNESCAPES[escape[0]], name)
        sums[name] = sha256
    return sums
