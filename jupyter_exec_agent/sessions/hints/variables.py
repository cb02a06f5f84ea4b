"""Rules for environment variables that the server has and a session does not get."""

import re
from collections.abc import Iterable

from . import source
from .evidence import Evidence
from .home import is_only_in_real_home

# `environ["NAME"]` or `getenv("NAME")`, but not an assignment.
_READ_WITH_LITERAL = (
    r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["'](?P<value>\w+)["']"""
    r"""(?!\][ \t]*=(?!=))"""
)
# `environ[name]` or `getenv(name)`, but not an assignment.
_READ_WITH_VARIABLE = (
    r"\b(?:environ\[|environ\.get\(|getenv\()(?P<value>[a-z_]\w*)[,)\]](?![ \t]*=[^=])"
)
_MEMBERSHIP_TEST = r"""["'](?P<value>\w+)["'][ \t]+(?:not[ \t]+)?in[ \t]+(?:os\.)?environ\b"""
_SHELL_READ = re.compile(r"\$\{?([A-Za-z_]\w*)|\bprintenv[ \t]+(\w+)")
_SETS_UNKNOWN_NAMES = re.compile(
    r"load_dotenv|%dotenv|readRenviron|environ\.update\([^{]|environ\[\w+\][ \t]*=|^[ \t]*source ",
    re.MULTILINE,
)
_RAISED_BY_ENVIRON = re.compile(r'(?:<frozen os>|/os\.py)"?, line \d+, in __getitem__')
_ASKS_FOR_VARIABLE = re.compile(
    r"(?i)environment variable|env[ _]var|\bnot set\b|\bbe (?:set|defined)|\bunset\b"
)
_CONNECTION_FAILED = re.compile(
    r"Network is unreachable|No route to host|name resolution|Name or service not known"
    r"|nodename nor servname|Could(?: not|n't) resolve host|Failed to (?:connect|resolve)"
    r"|Failed to establish a new connection|Connection (?:refused|timed out)|ConnectTimeout"
    r"|ConnectError: |urlopen error timed out|unable to resolve host address"
)
_USES_HTTP = re.compile(r"https?://|urlopen|HTTPS?Connection|httpx|curl|wget|\bpip3? ")
_LOOPBACK = re.compile(r"\blocalhost\b|\b127\.\d+\.\d+\.\d+|\[::1\]|\b0\.0\.0\.0")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_PIP_INDEX_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
_NO_AWS_CONFIGURATION = re.compile(
    r"Unable to locate credentials|You must specify a region"
    r"|The config profile \(.{0,100}\) could not be found"
)
_MAX_NAMES = 8


def variable_in_code(evidence: Evidence) -> str | None:
    """The code reads a variable that only the server has. It need not have failed."""
    code = evidence.code
    names = [
        *source.find_matches(code, _READ_WITH_LITERAL),
        *source.find_matches(code, _MEMBERSHIP_TEST),
    ]
    if source.find_matches(code, _READ_WITH_VARIABLE):  # as in a loop over names
        names += source.find_matches(code, r"""["'](?P<value>\w+_\w+)["']""")
    names += ["".join(groups) for groups in _SHELL_READ.findall(source.expanded_shell_text(code))]
    return _pass_env_advice(_missing_variables(evidence, names))


def variable_in_error(evidence: Evidence) -> str | None:
    """The error of a library or a script names a variable that only the server has."""
    names = re.findall(r"(\w+): (?:unbound variable|parameter n)", evidence.errors)
    if _RAISED_BY_ENVIRON.search(f"{evidence.traceback}\n{evidence.errors}"):
        names += re.findall(r"KeyError: '(\w+)'", evidence.errors)
    for line in filter(_ASKS_FOR_VARIABLE.search, evidence.errors.splitlines()):
        names += re.findall(r"\b[A-Z][A-Z0-9]*_\w+", line)
    return _pass_env_advice(_missing_variables(evidence, names))


def proxy(evidence: Evidence) -> str | None:
    """An HTTP request went out directly, where the server would use a proxy or a mirror."""
    hung = evidence.status == "timeout" and "in create_connection" in evidence.traceback
    if not (evidence.context.has_network and (hung or _CONNECTION_FAILED.search(evidence.errors))):
        return None
    text = f"{evidence.code.text}\n{evidence.errors}"
    if not _USES_HTTP.search(text) or _LOOPBACK.search(text) or "proxy" in evidence.errors.lower():
        return None
    withheld = evidence.context.withheld()
    names = [name for name in withheld if name.lower() in _PROXY_VARIABLES]
    if names:
        names += [name for name in withheld if name.lower() == "no_proxy"]
    if re.search(r"\bpip3? ", evidence.code.text):
        names += _PIP_INDEX_VARIABLES
    advice = _pass_env_advice(_missing_variables(evidence, names))
    if not advice:
        return None
    return f"The connection was tried without the server's network settings. {advice}"


def aws_configuration(evidence: Evidence) -> str | None:
    """AWS's libraries read variables and ~/.aws, and their errors name neither."""
    context = evidence.context
    if not _NO_AWS_CONFIGURATION.search(evidence.errors):
        return None
    names = _missing_variables(
        evidence, [name for name in context.withheld() if name.startswith("AWS_")]
    )
    advice = [_pass_env_advice(names)]
    folder = context.real_home / ".aws"
    if is_only_in_real_home(evidence, ".aws"):
        also = ", and that folder to read_paths" if context.is_confined else ""
        advice.append(
            f"The session has a home folder of its own, so {folder} is not read. "
            f"The owner can add HOME to pass_env{also}."
        )
    return " ".join(filter(None, advice)) or None


def _missing_variables(evidence: Evidence, names: Iterable[str]) -> list[str]:
    """Those of the names that only the server has, and that the session's code did not set."""
    missing = sorted(name for name in set(names) if name in evidence.context.withheld())[
        :_MAX_NAMES
    ]
    if not missing:
        return []
    texts = [code.text for code in (evidence.code, *evidence.earlier_code)]
    if not evidence.failed and any(map(_SETS_UNKNOWN_NAMES.search, texts)):
        return []
    return [name for name in missing if not any(_sets_variable(text, name) for text in texts)]


def _sets_variable(text: str, name: str) -> bool:
    if name not in text:
        return False
    quoted = f"""["']{re.escape(name)}["']"""
    other_value = f"(?![^\n,;]{{0,30}}{re.escape(name)})"  # `A=$A` only copies it
    forms = (
        rf"environ\[{quoted}\][ \t]*=(?!=)",
        rf"(?:setdefault|putenv|setenv)\({quoted}",
        rf"{quoted}[ \t]*:{other_value}[ \t]*\S",  # in a dictionary of variables
        rf"""(?<![\w${{"']){re.escape(name)}={other_value}""",
        rf"(?:%(?:set_)?env |setenv\(|\bfor |\bread (?:-\w+ )*){re.escape(name)} ",
    )
    return any(re.search(form, text) for form in forms)


def _pass_env_advice(names: list[str]) -> str | None:
    if not names:
        return None
    pronoun = "it" if len(names) == 1 else "them"
    return (
        f"The server has {', '.join(names)} in its environment, and sessions do not. "
        f"The owner can add {pronoun} to pass_env."
    )
