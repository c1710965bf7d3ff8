"""Keeps notifications to the public internet, and to what PPAFLOW_NOTIFY_ALLOW lists."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

import aiohttp

from ppaflow_operator.settings import Allowed

_NAT64 = IPv6Network("64:ff9b::/96")
# The metadata services that are not link-local.
_METADATA = tuple(map(ip_address, ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254")))
# Linux takes this for the host itself.
_THIS_HOST = ip_network("0.0.0.0/8")
# Some versions of Python call these global.
_NOT_GLOBAL = tuple(map(ip_network, ("192.0.0.0/24", "fec0::/10", "3fff::/20")))
LOOKUP_SECONDS = 3


class AddressRefused(OSError):
    def __init__(self) -> None:
        super().__init__(
            "Its address is not public. To allow it, add its host name or its CIDR to the operator's "
            "PPAFLOW_NOTIFY_ALLOW (the chart's notifyAllow). Loopback and link-local addresses need a CIDR."
        )


def is_named(host: str, allowed: Sequence[Allowed]) -> bool:
    return any(fnmatchcase(host.lower().removesuffix("."), name) for name in allowed if isinstance(name, str))


def is_allowed(ip: str, allowed: Sequence[Allowed], host: str = "") -> bool:
    address = ip_address(ip)
    if isinstance(address, IPv6Address):
        is_wrapped = address.ipv4_mapped or address in _NAT64
        address = IPv4Address(int(address) & 0xFFFFFFFF) if is_wrapped else address.sixtofour or address
    networks = [network for network in allowed if not isinstance(network, str) and address in network]
    if address in _METADATA:
        # Whoever allows fd00::/8 for a cluster does not mean these.
        return any(network.num_addresses == 1 for network in networks)
    if networks:
        return True
    is_special = address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast
    if is_special or address in _THIS_HOST:
        # Not even by name: anybody who may create a Service can point its name here.
        return False
    is_public = address.is_global and not address.is_reserved and not any(address in each for each in _NOT_GLOBAL)
    return is_public or is_named(host, allowed)


def guarded_connector(host: str, allowed: Sequence[Allowed]) -> aiohttp.TCPConnector:
    """Judges the very address that would be connected to, so a name cannot resolve one way and connect another."""

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        if not is_allowed(str(address[0]), allowed, host):
            raise AddressRefused
        return socket.socket(family, kind, protocol)

    return aiohttp.TCPConnector(socket_factory=open_socket)


async def check_for_proxy(host: str, allowed: Sequence[Allowed]) -> None:
    """A proxy looks the name up for itself, so this can only judge what the name means here, if anything."""
    if not all(is_allowed(ip, allowed) for ip in await _addresses(host)):
        raise AddressRefused


async def _addresses(host: str) -> list[str]:
    bare = host.lower().removesuffix(".")
    if bare.rpartition(".")[2] == "localhost":
        return ["127.0.0.1"]
    with suppress(ValueError):
        return [str(ip_address(bare))]
    with suppress(OSError):
        # Such spellings as 2130706433 and 0x7f.1.
        return [socket.inet_ntoa(socket.inet_aton(bare))]
    with suppress(OSError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            return [str(found[4][0]) for found in await asyncio.get_running_loop().getaddrinfo(host, None)]
    return []
