"""Which connections are allowed. No test here opens a socket or asks a real resolver."""

import asyncio
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.hosts import HostPattern, Target
from jupyter_exec_agent.network import dialer
from jupyter_exec_agent.network.rules import (
    HostRule,
    Machine,
    Refused,
    check_addresses,
    kind_of,
    rules_for,
)

MACHINE = Machine({ip_address("10.0.0.2"), ip_address("192.88.99.2")}, server_port=8888)
PUBLIC = "192.88.99.7"
NEVER_BY_NAME = [
    *("127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", "64:ff9b::7f00:1"),
    *("169.254.169.254", "fe80::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"),
    *("2002:a9fe:a9fe::", "224.0.0.1"),
]
PRIVATE = ["10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd12::1", "192.88.99.2"]


def allows(host, addresses, port=443, allows_private=False):
    try:
        check_addresses(Target(host, port), [*map(ip_address, addresses)], allows_private, MACHINE)
    except Refused:
        return False
    return True


@pytest.mark.parametrize("address", NEVER_BY_NAME)
def test_no_name_leads_to_this_machine_or_to_metadata(address):
    assert not allows("a.test", [address], allows_private=True)
    assert not allows("a.test", [PUBLIC, address], allows_private=True)


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_needs_the_person_to_have_seen_that(address):
    assert allows("a.test", [address], allows_private=True)
    assert not allows("a.test", [PUBLIC, address])


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "10.0.0.2", "169.254.169.254", PUBLIC])
def test_an_address_that_was_granted_as_such_is_allowed(address):
    assert allows(address, [address], 5432)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2", "::1", "0.0.0.0", "10.0.0.2"])
def test_the_servers_own_port_is_never_allowed(address):
    assert not allows(address, [address], 8888, allows_private=True)
    assert not allows("a.test", [address], 8888, allows_private=True)
    assert allows("10.0.0.3", ["10.0.0.3"], 8888)


@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:%s", "64:ff9b::%s"]))
def test_an_ipv4_address_is_the_same_inside_an_ipv6_one(address, form):
    assert kind_of(IPv6Address(form % address), MACHINE) is kind_of(address, MACHINE)


@pytest.mark.parametrize(
    ("granted", "allowed", "refused"),
    [
        ("A.test.", ["a.test:80", "A.TEST.:443"], ["a.test:22", "b.a.test:80", "ba.test:80"]),
        ("*.a.test", ["b.a.test:443", "c.b.a.test:80"], ["a.test:443", "ba.test:80", "b.a.test:1"]),
        ("a.test:5432", ["a.test:5432"], ["a.test:443", "a.test.b.test:5432"]),
        ("[::1]:70", ["[0:0::1]:70"], ["127.0.0.1:70"]),
        ("bücher.test", ["xn--bcher-kva.test:443"], ["bucher.test:443"]),
    ],
)
def test_a_grant_covers_its_own_names_and_ports(granted, allowed, refused):
    rule = HostRule(HostPattern.parse(granted), allows_private=False)
    assert all(rules_for(Target.parse(target), [rule]) == [rule] for target in allowed)
    for target in map(Target.parse, refused):
        with pytest.raises(Refused) as refusal:
            rules_for(target, [rule])
        assert HostPattern.parse(refusal.value.ask_for).matches(target)


@pytest.mark.parametrize(
    "text",
    [
        *("", "*", "*:443", "*.com", "*.*.a.test", "a*.test", "*.10.0.0.1", "a..test", "-a.test"),
        *("a.test:0", "a.test:65536", "a.test:*", "a.test:", "a.test:80:80", "me@a.test", "a b"),
        *("127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "10.0.0.0/8", "fe80::1%eth0", "[a]"),
        *("a.test\n.b", "a\0.test", "a" * 64 + ".test"),
    ],
)
def test_a_malformed_host_is_refused(text):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        HostPattern.parse(text)


NAMES = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=2, max_size=4).map(".".join)
PATTERNS = st.builds(HostPattern, NAMES, st.sampled_from([None, 80, 22]), st.booleans())


@given(PATTERNS, PATTERNS, NAMES, st.sampled_from([80, 443, 22]))
def test_what_a_covered_pattern_matches_was_allowed_already(wide, narrow, name, port):
    assert HostPattern.parse(str(wide)) == wide
    for target in (Target(name, port), Target(f"a.{narrow.host}", port), Target(narrow.host, port)):
        assert wide.matches(target) or not (wide.covers(narrow) and narrow.matches(target))


def test_the_address_that_was_checked_is_the_one_that_is_dialled(monkeypatch):
    answers, dialled = iter([PUBLIC, "127.0.0.1"]), []

    async def pretend(address, port, timeout_secs):
        dialled.append((str(address), port))

    monkeypatch.setattr(dialer, "_connect", pretend)
    monkeypatch.setattr(dialer.urllib.request, "getproxies_environment", dict)
    rebinding = dialer.Dialer(lambda: None, resolver=lambda name: [ip_address(next(answers))])
    rules = [HostRule(HostPattern("a.test"), allows_private=False)]
    asyncio.run(rebinding.connect(Target("a.test", 443), rules, "https"))
    with pytest.raises(Refused):
        asyncio.run(rebinding.connect(Target("a.test", 443), rules, "https"))
    assert dialled == [(PUBLIC, 443)]


def test_the_upstream_proxy_follows_the_servers_variables():
    proxies = {"https": "proxy.test:3128", "no": ".inside.test, 10.0.0.0/8"}

    def proxy_for(authority, scheme="https"):
        found = dialer.upstream_for(Target.parse(authority), scheme, proxies)
        return found and str(found.target)

    assert proxy_for("a.test:443") == proxy_for("11.0.0.1:22") == "proxy.test:3128"
    assert proxy_for("a.inside.test:443") is proxy_for("10.1.1.1:22") is None
    assert not proxy_for("a.test:80", "http")
    proxies["all"] = "socks5://proxy.test"  # going round it would be worse than failing
    with pytest.raises(OSError, match="socks5"):
        proxy_for("a.test:80", "http")
