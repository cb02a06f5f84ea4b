"""Explains the connections that the proxy refused. They count even if code caught the error."""

import re
from collections.abc import Sequence

from ...network.rules import Refused
from ...sandbox.remedies import Remedies

_PIP_INSTALL = re.compile(r"\bpip3? +install +((?:[^\n;&|#>]|>=){1,1000})")
_REQUIREMENT = re.compile(r"[A-Za-z][\w.\[\],<>=!~*-]*")
_OPTIONS_WITHOUT_VALUE = {"-q", "-qq", "--quiet", "-U", "--upgrade", "--user", "--no-cache-dir"}
_MAX_NAMED_PACKAGES = 10


def explain_refusals(refusals: Sequence[Refused], code: str, remedies: Remedies) -> str:
    cause = f"The sandbox refused the network: {'; '.join(map(str, refusals))}."
    # A grant of the index's hosts would allow much more than the packages.
    if remedies.session_id and (pip := _PIP_INSTALL.search(code)):
        return f"{cause} The server installs packages. {remedies.for_packages(_packages(pip[1]))}"
    hosts = list(dict.fromkeys(refusal.ask_for for refusal in refusals if refusal.ask_for))
    return f"{cause} {remedies.for_hosts(hosts) if hosts else 'No grant can allow that.'}"


def _packages(arguments: str) -> list[str]:
    """Empty if there is anything else among them, such as `-r requirements.txt`."""
    words = [word.strip("\"'") for word in arguments.split() if word not in _OPTIONS_WITHOUT_VALUE]
    return words[:_MAX_NAMED_PACKAGES] if all(map(_REQUIREMENT.fullmatch, words)) else []
