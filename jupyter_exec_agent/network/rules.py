"""Decides which connections a session may make. Nothing here touches the network."""

import enum
import ipaddress
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..hosts import Address, HostPattern, Target

# Clouds hand out credentials here. Most use a link-local address, and these are the others.
_METADATA = frozenset(
    map(
        ipaddress.ip_address,
        ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254"),
    )
)
# IPv6 networks whose last 32 bits are an IPv4 address: NAT64's, and the IPv4-compatible ones.
_HOLDING_IPV4 = tuple(map(ipaddress.IPv6Network, ("64:ff9b::/96", "::/96")))
_THIS_HOST = ipaddress.IPv4Network("0.0.0.0/8")


class AddressKind(enum.Enum):
    """Each value completes the words "an address …"."""

    PUBLIC = "on the internet"
    PRIVATE = "of a private network"
    LOOPBACK = "of this machine itself"
    METADATA = "that is link-local, or where a cloud hands out credentials"
    MULTICAST = "for multicast"


@dataclass(frozen=True)
class HostRule:
    """A granted host."""

    pattern: HostPattern
    allows_private: bool
    """Whether the person knew that it is in a private network."""


@dataclass(frozen=True)
class Machine:
    """What the rules need to know about where the server runs."""

    addresses: Collection[Address]
    server_port: int | None


class Refused(Exception):
    """A connection is not allowed. The message is a sentence without its full stop."""

    def __init__(self, reason: str, ask_for: str | None = None) -> None:
        super().__init__(reason)
        self.ask_for = ask_for
        """The host whose grant would allow it, if there is one."""


def kind_of(address: Address, machine: Machine) -> AddressKind:
    address = _inner_address(address)
    if address.is_loopback or address.is_unspecified or address in _THIS_HOST:
        return AddressKind.LOOPBACK
    if address.is_link_local or address in _METADATA:
        return AddressKind.METADATA
    if address.is_multicast:
        return AddressKind.MULTICAST
    is_public = address.is_global and not getattr(address, "is_site_local", False)
    return (
        AddressKind.PUBLIC
        if is_public and address not in machine.addresses
        else AddressKind.PRIVATE
    )


def rules_for(target: Target, rules: Iterable[HostRule]) -> list[HostRule]:
    """The grants that cover a target. Call this first, so that no other name is even resolved."""
    matching = [rule for rule in rules if rule.pattern.matches(target)]
    if not matching:
        raise Refused(f"{target} has not been granted", target.as_request)
    return matching


def check_addresses(
    target: Target, addresses: Sequence[Address], allows_private: bool, machine: Machine
) -> None:
    """Raise `Refused` unless each address of a granted target may be dialled."""
    for address in addresses:
        kind = kind_of(address, machine)
        is_own = kind is AddressKind.LOOPBACK or _inner_address(address) in machine.addresses
        if is_own and target.port == machine.server_port:
            raise Refused(f"{target} is this Jupyter server")
        if kind is AddressKind.PUBLIC or (target.address and kind is not AddressKind.MULTICAST):
            continue
        reason = f"{target.host} is {address}, an address {kind.value}"
        if kind is AddressKind.LOOPBACK:
            raise Refused(reason, str(Target(str(address), target.port)))
        if kind is not AddressKind.PRIVATE:
            raise Refused(reason)
        if not allows_private:
            raise Refused(f"{reason}, which the person was not shown", target.as_request)


def _inner_address(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, or else the address itself."""
    if isinstance(address, ipaddress.IPv4Address) or address.is_loopback:
        return address
    if any(address in network for network in _HOLDING_IPV4):
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
