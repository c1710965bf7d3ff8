"""Keeps notifications away from the operator's own host and from cloud metadata services."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import aiohttp

Network = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
# Linux takes 0.0.0.0/8 for the host itself. The others are metadata services that are not link-local.
_ALSO_REFUSED = tuple(map(ip_network, ("0.0.0.0/8", "100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::254/128")))
TIMEOUT = aiohttp.ClientTimeout(total=15)


class AddressRefused(OSError):
    def __init__(self) -> None:
        super().__init__("Its address is loopback or link-local, and PPAFLOW_NOTIFY_ALLOW does not list it.")


def is_allowed(host: str, allowed: Iterable[Network]) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(int(address) & 0xFFFFFFFF)
    if any(address in network for network in allowed):
        return True
    is_local = address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast
    return not is_local and not any(address in network for network in _ALSO_REFUSED)


def open_socket(target: aiohttp.AddrInfoType, allowed: Iterable[Network]) -> socket.socket:
    """Judges the very address that would be connected to, so a name cannot resolve one way and connect another."""
    family, kind, protocol, _, address = target
    if not is_allowed(str(address[0]), allowed):
        raise AddressRefused
    return socket.socket(family, kind, protocol)


def guarded_session(allowed: Iterable[Network]) -> aiohttp.ClientSession:
    """No proxy, which would hide the address; no cookies, which would pass between namespaces."""
    connector = aiohttp.TCPConnector(socket_factory=lambda target: open_socket(target, allowed), force_close=True)
    return aiohttp.ClientSession(connector=connector, timeout=TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())
