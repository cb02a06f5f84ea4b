"""The person's own settings for pip, as far as they say where packages come from."""

import ast
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_TIMEOUT_SECS = 60
# Others, such as `target`, `user` or `no-binary`, would change where and how it installs.
_OPTIONS = (
    *("index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "constraint"),
    *("cert", "client-cert", "proxy", "timeout", "default-timeout", "retries", "pre"),
    "uploaded-prior-to",
)
_OPTIONS_WITH_PATHS = ("index-url", "extra-index-url", "find-links", "constraint", "cert")
_SECTIONS = ("global", "install", ":env:")
"""A later one overrides an earlier one."""
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@dataclass(frozen=True)
class PipConfig:
    """For a pip that cannot read the person's files. It may hold their credentials."""

    env: dict[str, str]
    readable: list[Path]
    """The local indexes, certificates and logins that `env` names."""

    def redact(self, output: str) -> str:
        """pip hides a password in a URL, but some indexes have their key in its path."""
        indexes = (self.env.get(name, "") for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"))
        for url in " ".join(indexes).split():
            if folder := urlsplit(url).path.rstrip("/").removesuffix("/simple"):
                output = output.replace(f"{folder}/", "/…/")
        return output


def read_pip_config() -> PipConfig:
    """Ask the server's own pip, each time, so that a change needs no restart. It blocks."""
    listing = subprocess.run(
        [sys.executable, "-Pm", "pip", "config", "list"],
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_TIMEOUT_SECS,
        check=False,
    )
    if listing.returncode:  # going on would fetch from an index that the person did not choose
        raise OSError(f"pip's settings could not be read: {listing.stderr or listing.stdout}")
    options = parse_listing(listing.stdout)
    env = {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES}
    env |= {name: os.environ[name] for name in _CERTIFICATE_VARIABLES if name in os.environ}
    env["NETRC"] = os.environ.get("NETRC") or os.path.expanduser("~/.netrc")
    places = [env[name] for name in ("NETRC", *_CERTIFICATE_VARIABLES) if name in env]
    for option, value in options.items():
        if option in (*_OPTIONS_WITH_PATHS, "client-cert"):
            value = " ".join(map(os.path.expanduser, value.split()))
            places += [value, *value.split()]
        env[f"PIP_{option.upper().replace('-', '_')}"] = value
    return PipConfig(env, [path for path in map(_local_path, places) if path])


def parse_listing(text: str) -> dict[str, str]:
    """The options that matter, from lines such as `global.index-url='https://…'`."""
    settings = dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
    return {
        option: ast.literal_eval(settings[f"{section}.{option}"])
        for section in _SECTIONS
        for option in _OPTIONS
        if f"{section}.{option}" in settings
    }


def _local_path(place: str) -> Path | None:
    if place.startswith("file:"):
        place = url2pathname(urlsplit(place).path)
    if not os.path.isabs(place):
        return None
    path = Path(place)
    # An index's pages link to files beside it.
    return path.parent if path.name == "simple" else path
