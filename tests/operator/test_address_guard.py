"""Which addresses a notification may go to. Nothing here connects to anything but a listener of its own."""

import socket

import pytest
from multidict import CIMultiDict
from yarl import URL

from harness.listener import Listener
from harness.records import only, run_of
from ppaflow.base.errors import Stall
from ppaflow.base.settings import load_settings
from ppaflow_operator.actions.notify.address_guard import AddressRefused, check_for_proxy, is_allowed
from ppaflow_operator.actions.notify.posting import post
from ppaflow_operator.settings import OperatorSettings

LOCAL = [
    *("127.0.0.1", "127.8.9.1", "::1", "0.0.0.0", "0.1.2.3", "::", "224.0.0.1"),
    *("169.254.169.254", "fe80::1", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"),
    *("::ffff:127.0.0.1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "192.0.0.192"),
]
PRIVATE = [
    *("10.96.0.10", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1", "192.0.2.7", "240.0.0.1", "192.0.0.20"),
    *("fd12::1", "fec0::1", "2001:db8::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::a00:1", "::10.0.0.1"),
]
PUBLIC = ["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"]


def opened_by(allow, host="chat.example.org"):
    allowed = OperatorSettings(notify_allow=allow).notify_allow
    return [address for address in (*LOCAL, *PRIVATE, *PUBLIC) if is_allowed(address, allowed, host)]


def test_only_public_addresses_are_allowed():
    assert opened_by("") == PUBLIC


def test_an_allowed_network_opens_nothing_else():
    assert opened_by("127.0.0.1/32") == ["127.0.0.1", "::ffff:127.0.0.1", *PUBLIC]


def test_a_metadata_service_is_not_opened_along_with_its_network():
    assert opened_by("fd00::/8, 100.64.0.0/10") == ["100.64.0.1", "fd12::1", *PUBLIC]
    assert opened_by("100.100.100.200") == ["100.100.100.200", *PUBLIC]


def test_an_allowed_name_opens_private_addresses_for_that_name_alone():
    for allow in ("Chat.Team.svc.", "*.team.svc", "*.svc"):
        assert opened_by(allow, "chat.team.svc") == opened_by(allow, "CHAT.team.svc.") == PRIVATE + PUBLIC
        assert opened_by(allow, "chat.team.svc.example.org") == opened_by(allow, "chat.team-svc") == PUBLIC


@pytest.mark.parametrize("entry", ["10.0.0.300", "10.0.0.1/8", "*", "https://chat", "chat:8065", "a.*.svc"])
def test_a_wrong_entry_is_named(monkeypatch, entry):
    monkeypatch.setenv("PPAFLOW_NOTIFY_ALLOW", f"10.0.0.0/8,{entry}")
    with pytest.raises(Stall) as stall:
        load_settings(OperatorSettings)
    assert "PPAFLOW_NOTIFY_ALLOW" in stall.value.message and f"{entry} is neither" in stall.value.message


def test_a_wrong_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("PPAFLOW_NOTIFY_PROXY", "socks5://me:sesame@proxy:1080")
    with pytest.raises(Stall) as stall:
        load_settings(OperatorSettings)
    assert "PPAFLOW_NOTIFY_PROXY" in stall.value.message and "sesame" not in stall.value.message


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS."""
    known = {"inside.test": ["10.0.0.1"], "both.test": ["11.0.0.1", "10.0.0.1"], "outside.test": ["11.0.0.1"]}

    def look_up(host, port, *_):
        if host not in known:
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port)) for address in known[host]]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.mark.parametrize(
    "host", ["10.0.0.1", "::1", "2130706433", "0x7f.1", "a.localhost.", "inside.test", "both.test"]
)
async def test_what_is_known_to_be_private_is_not_given_to_a_proxy(names, host):
    with pytest.raises(AddressRefused):
        await check_for_proxy(host, [])


async def test_a_proxy_carries_all_but_the_hosts_that_are_allowed_by_name(names):
    with Listener() as proxy, Listener() as chat:
        names["chat.team.svc"] = ["127.0.0.1"]
        through = f"http://me:sesame@127.0.0.1:{proxy.server_port}"

        async def status(url, allow=""):
            settings = OperatorSettings(notify_proxy=through, notify_allow=allow)
            return (await post(settings, URL(url), CIMultiDict(), b"{}")).status

        # Only the proxy may be able to look a name up.
        assert await status("http://unknown.test/room") == 200
        sent = only(proxy.messages)
        assert (sent.path, sent.headers["Proxy-Authorization"]) == ("http://unknown.test/room", "Basic bWU6c2VzYW1l")
        with pytest.raises(AddressRefused):
            await status(chat.url)
        assert await status(f"http://chat.team.svc:{chat.server_port}/", "*.svc,127.0.0.1") == 200
        assert len(proxy.messages) == len(chat.messages) == 1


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
