"""Rules for what a session does not get from the server: its variables and its home folder."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import source
from .evidence import Code, Evidence

_READ = (
    r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["'](?P<value>\w+)["']"""
    r"""(?!\][ \t]*=(?!=))"""
)
_READ_BY_NAME = r"\b(?:environ\[|environ\.get\(|getenv\()(?P<value>[a-z_]\w*)[,)\]](?![ \t]*=[^=])"
_TESTED = r"""["'](?P<value>\w+)["'][ \t]+(?:not[ \t]+)?in[ \t]+(?:os\.)?environ\b"""
_SHELL_READ = re.compile(r"\$\{?([A-Za-z_]\w*)|\bprintenv[ \t]+(\w+)")
_SETS_UNKNOWN_NAMES = re.compile(
    r"load_dotenv|%dotenv|readRenviron|environ\.update\([^{]|environ\[\w+\][ \t]*=|^[ \t]*source ",
    re.MULTILINE,
)
_RAISED_BY_ENVIRON = re.compile(r'(?:<frozen os>|/os\.py)"?, line \d+, in __getitem__')
_ASKS_FOR_VARIABLE = re.compile(
    r"(?i)environment variable|env[ _]var|\bnot set\b|\bbe (?:set|defined)|\bunset\b"
)
_NO_ROUTE = re.compile(
    r"Network is unreachable|No route to host|name resolution|Name or service not known"
    r"|nodename nor servname|Could(?: not|n't) resolve host|Failed to (?:connect|resolve)"
    r"|Failed to establish a new connection|Connection (?:refused|timed out)|ConnectTimeout"
    r"|ConnectError: |urlopen error timed out|unable to resolve host address"
)
_USES_HTTP = re.compile(r"https?://|urlopen|HTTPS?Connection|httpx|curl|wget|\bpip3? ")
_LOOPBACK = re.compile(r"\blocalhost\b|\b127\.\d+\.\d+\.\d+|\[::1\]|\b0\.0\.0\.0")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_PIP_INDEXES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
_NO_AWS_CONFIGURATION = re.compile(
    r"Unable to locate credentials|You must specify a region"
    r"|The config profile \(.{0,100}\) could not be found"
)
_NOT_FOUND = re.compile(
    r"(?i)no such file|not found|not exist|non-existent|no files found|cannot open|can't open"
)


def variable_in_code(evidence: Evidence) -> str | None:
    """The code reads a variable that only the server has. It need not have failed."""
    code = evidence.code
    names = [*source.statements(code, _READ), *source.statements(code, _TESTED)]
    if source.statements(code, _READ_BY_NAME):  # as in a loop over names
        names += source.statements(code, r"""["'](?P<value>\w+_\w+)["']""")
    names += ["".join(groups) for groups in _SHELL_READ.findall(source.shell(code))]
    return _pass_them(_withheld(evidence, names))


def variable_in_error(evidence: Evidence) -> str | None:
    """A library or a script asks for such a variable by name."""
    names = re.findall(r"(\w+): (?:unbound variable|parameter n)", evidence.errors)
    if _RAISED_BY_ENVIRON.search(f"{evidence.traceback}\n{evidence.errors}"):
        names += re.findall(r"KeyError: '(\w+)'", evidence.errors)
    for line in filter(_ASKS_FOR_VARIABLE.search, evidence.errors.splitlines()):
        names += re.findall(r"\b[A-Z][A-Z0-9]*_\w+", line)
    return _pass_them(_withheld(evidence, names))


def proxy(evidence: Evidence) -> str | None:
    """An HTTP request went out directly, where the server would use a proxy or a mirror."""
    hung = evidence.status == "timeout" and "in create_connection" in evidence.traceback
    if not (evidence.context.has_network and (hung or _NO_ROUTE.search(evidence.errors))):
        return None
    text = f"{evidence.code.text}\n{evidence.errors}"
    if not _USES_HTTP.search(text) or _LOOPBACK.search(text) or "proxy" in evidence.errors.lower():
        return None
    available = evidence.context.withheld()
    names = [name for name in available if name.lower() in _PROXIES]
    if names:
        names += [name for name in available if name.lower() == "no_proxy"]
    if re.search(r"\bpip3? ", evidence.code.text):
        names += _PIP_INDEXES
    advice = _pass_them(_withheld(evidence, names))
    return advice and f"The connection was tried without the server's network settings. {advice}"


def aws_configuration(evidence: Evidence) -> str | None:
    """AWS's libraries read variables and ~/.aws, and their errors name neither."""
    context = evidence.context
    if not _NO_AWS_CONFIGURATION.search(evidence.errors):
        return None
    names = _withheld(evidence, [name for name in context.withheld() if name.startswith("AWS_")])
    advice = [_pass_them(names)] if names else []
    folder = context.real_home / ".aws"
    if _only_in_real_home(evidence, ".aws"):
        also = ", and that folder to read_paths" if context.is_confined else ""
        advice.append(
            f"The session has a home folder of its own, so {folder} is not read. "
            f"The owner can add HOME to pass_env{also}."
        )
    return " ".join(filter(None, advice)) or None


def home_folder(evidence: Evidence) -> str | None:
    """The code looks under ~ for a file that is in the person's home folder."""
    context = evidence.context
    if context.session_home is None:
        return None
    for name in _names_under_home(evidence, context.session_home)[:20]:
        if _only_in_real_home(evidence, name):
            path = context.real_home / name
            is_hidden = context.is_confined and not context.access(context.disk.resolve(path))
            advice = "The owner can add it to read_paths." if is_hidden else "Use that path."
            return (
                f"In a session, ~ is a folder in the workspace and not the person's home. "
                f"Theirs has {path}. {advice}"
            )
    return None


def _names_under_home(evidence: Evidence, session_home: Path) -> list[str]:
    names = []
    # Only the end of the path, because a message may shorten or escape its start.
    ending = re.escape("/".join(session_home.parts[-2:]))
    home = rf"(?:/{ending}|(?<![\w/])~)/"
    for line in filter(_NOT_FOUND.search, evidence.errors.splitlines()):
        delimited = re.findall(rf"""{home}([^'"\u2019:]+)['"\u2019:]""", line)
        names += delimited or re.findall(rf"{home}(\S+)", line)
    # A test for a file, or a glob, finds nothing and raises no error. Confined code is not told,
    # as it could then survey the person's home folder.
    if not evidence.context.is_confined:
        names += _looked_for(evidence.code)
    # A pattern stands for the folder that holds its matches.
    return [re.sub(r"/?[^/]*[*?].*", "", name).strip() for name in names]


def _looked_for(code: Code) -> Iterator[str]:
    if re.search(r"\b(?:rm|rmdir|mv|unlink|remove|rmtree|rename|move)\b", code.text):
        return  # the code itself may be why the session's copy is missing
    for start in (
        r"""\b(?:expanduser|Path|file\.exists|list\.files)\(\s*["']~/""",
        r"""\bPath\.home\(\)\s*/\s*["']""",
    ):
        yield from source.statements(code, rf"""{start}(?P<value>[^"'\n]+)["']""")
    yield from re.findall(
        r"""-[defrs] "?(?:~|\$HOME|\$\{HOME\})/([^\s"';\]]+)""", source.shell(code)
    )


def _only_in_real_home(evidence: Evidence, name: str) -> bool:
    context = evidence.context
    if context.session_home is None or name.startswith("/") or ".." in name.split("/"):
        return False
    exists = context.disk.exists
    return (
        bool(name) and exists(context.real_home / name) and not exists(context.session_home / name)
    )


def _withheld(evidence: Evidence, names: Iterable[str]) -> list[str]:
    """Those of the names that only the server has, and that the session's code did not set."""
    missing = sorted(name for name in set(names) if name in evidence.context.withheld())[:8]
    if not missing:
        return []
    texts = [code.text for code in (evidence.code, *evidence.earlier)]
    if not evidence.failed and any(map(_SETS_UNKNOWN_NAMES.search, texts)):
        return []
    return [name for name in missing if not any(_sets(text, name) for text in texts)]


def _sets(text: str, name: str) -> bool:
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


def _pass_them(names: list[str]) -> str | None:
    if not names:
        return None
    return (
        f"The server has {', '.join(names)} in its environment, and sessions do not. "
        f"The owner can add {'it' if len(names) == 1 else 'them'} to pass_env."
    )
