"""How a host is written in a request, a grant or a setting, and which connections it covers."""

import ipaddress
import re
from dataclasses import dataclass
from typing import NamedTuple

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

WEB_PORTS = (80, 443)
_MAX_PORT = 65535
_MAX_NAME_CHARS = 253
_LABEL = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?")
# The C library reads names such as 127.1, 2130706433 and 0x7f.1 as addresses.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_HOST_AND_PORT = re.compile(r"(?:\[(?P<v6>[^\]]*)\]|(?P<host>[^:\[\]]*))(?::(?P<port>.*))?", re.S)


class Target(NamedTuple):
    """Where code wants to connect. `host` is a name in lower case, or an address."""

    host: str
    port: int

    @classmethod
    def parse(cls, authority: str, default_port: int | None = None) -> "Target":
        """Raises ValueError."""
        host, port = _split(authority)
        if port is None and default_port is None:
            raise ValueError("it has no port")
        return cls(_normalize(host), default_port or 0 if port is None else port)

    @property
    def address(self) -> Address | None:
        return literal_address(self.host)

    @property
    def as_request(self) -> str:
        """What to ask for, so as to be allowed this."""
        needs_no_port = self.port in (0, *WEB_PORTS) and not self.address
        return self.host if needs_no_port else str(self)

    def __str__(self) -> str:
        return _join(self.host, self.port)


@dataclass(frozen=True)
class HostPattern:
    """A name, `*.name` or an address, with one port or else with 80 and 443."""

    host: str
    port: int | None = None
    is_wildcard: bool = False
    """Whether it stands for the names beneath `host`, and not for `host` itself."""

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        """Raises ValueError, with words that can follow a colon."""
        text = text.strip()
        if "/" in text or "@" in text:
            raise ValueError("give only the host's name, without a scheme, user or path")
        host, port = _split(text)
        if port == 0:
            raise ValueError(f"its port must be a number from 1 to {_MAX_PORT}")
        if host == "*":
            raise ValueError("it would open every host")
        is_wildcard = host.startswith("*.")
        host = _normalize(host.removeprefix("*."))
        if is_wildcard and (literal_address(host) or "." not in host):
            raise ValueError("a wildcard needs a domain, as in *.example.org")
        return cls(host, port, is_wildcard)

    @property
    def address(self) -> Address | None:
        return literal_address(self.host)

    @property
    def ports(self) -> tuple[int, ...]:
        return WEB_PORTS if self.port is None else (self.port,)

    def matches_host(self, host: str) -> bool:
        return host.endswith(f".{self.host}") if self.is_wildcard else host == self.host

    def matches(self, target: Target) -> bool:
        return self.matches_host(target.host) and target.port in self.ports

    def covers(self, other: "HostPattern") -> bool:
        """Whether every connection that matches the other matches this one."""
        if other.is_wildcard:
            has_hosts = self.is_wildcard and f".{other.host}".endswith(f".{self.host}")
        else:
            has_hosts = self.matches_host(other.host)
        return has_hosts and set(other.ports) <= set(self.ports)

    def __str__(self) -> str:
        return _join(f"*.{self.host}" if self.is_wildcard else self.host, self.port)


def literal_address(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _split(text: str) -> tuple[str, int | None]:
    if literal_address(text):
        return text, None
    match = _HOST_AND_PORT.fullmatch(text)
    if not match or (match["v6"] is not None and ":" not in match["v6"]):
        raise ValueError("it is not a name, `*.name` or `name:port`")
    port = match["port"]
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and int(port) <= _MAX_PORT):
        raise ValueError(f"its port must be a number from 1 to {_MAX_PORT}")
    return match["v6"] or match["host"], None if port is None else int(port)


def _normalize(host: str) -> str:
    """One spelling for each host. A name becomes ASCII, so that a look-alike shows as such."""
    if (address := literal_address(host)) and "%" not in host:
        return str(getattr(address, "ipv4_mapped", None) or address)
    try:
        name = host.encode("idna").decode().lower().removesuffix(".")
    except UnicodeError:
        name = ""
    labels = name.split(".")
    is_name = all(map(_LABEL.fullmatch, labels)) and not _NUMBER.fullmatch(labels[-1])
    if not is_name or len(name) > _MAX_NAME_CHARS:
        raise ValueError("it is neither a valid host name nor an address")
    return name


def _join(host: str, port: int | None) -> str:
    host = f"[{host}]" if ":" in host else host
    return host if port is None else f"{host}:{port}"
