"""Which addresses a notification may go to. Nothing here connects to anything."""

import socket
from ipaddress import ip_network

import pytest

from harness.records import run_of
from ppaflow_operator.actions.address_guard import is_allowed

REFUSED = [
    *("127.0.0.1", "127.8.9.1", "::1", "0.0.0.0", "0.1.2.3", "::", "224.0.0.1"),
    *("169.254.169.254", "fe80::1", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"),
    *("::ffff:127.0.0.1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe"),
]


def test_the_host_itself_and_metadata_services_are_refused():
    assert [address for address in REFUSED if is_allowed(address, [])] == []


def test_the_internet_and_the_clusters_own_services_are_allowed():
    addresses = ["192.0.2.7", "10.96.0.10", "192.168.1.1", "2001:db8::1", "fd12::1", "64:ff9b::c000:207"]
    assert [address for address in addresses if not is_allowed(address, [])] == []


def test_an_allowed_network_opens_nothing_else():
    allowed = [ip_network("127.0.0.1/32")]
    assert [address for address in REFUSED if is_allowed(address, allowed)] == ["127.0.0.1", "::ffff:127.0.0.1"]


@pytest.fixture
def dead_end():
    """A port of ours that is bound but not listening, so that even a broken guard would reach nothing."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port.getsockname()[1]


def test_by_default_the_operator_refuses_loopback_however_it_is_spelt(new_stack, dead_end):
    stack = new_stack(PPAFLOW_NOTIFY_ALLOW=None)
    origins = {"plain": "http://127.0.0.1", "tls": "https://127.0.0.1", "mapped": "http://[::ffff:127.0.0.1]"}
    origins["named"] = "http://localhost"
    stack.create_secret("urls", **{name: f"{origin}:{dead_end}/" for name, origin in origins.items()})
    stages = [
        {"name": name, "when": "SourceAccepted", "notify": {"urlSecretRef": {"name": "urls", "key": name}}}
        for name in origins
    ]
    sub = stack.subscribe("guarded", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    for name in origins:
        assert "PPAFLOW_NOTIFY_ALLOW" in run_of(sub, "Failed", "AddressRefused", stage=name)["status"]["message"]
