"""HTTP_PROXY, HTTPS_PROXY and NO_PROXY, as Go and curl read them. Python's libraries miss address ranges."""

import ipaddress
import re
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

_LOOPBACK = "localhost,127.0.0.0/8,::1"
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")


def proxy_for(url: str) -> str | None:
    """The proxy's URL, which may hold a password. None means a direct connection, as to this machine always."""
    target, settings = urlsplit(url), getproxies_environment()
    if not (proxy := settings.get(target.scheme)):
        return None
    host, port = (target.hostname or "").rstrip("."), target.port or (443 if target.scheme == "https" else 80)
    exceptions = f"{_LOOPBACK},{settings.get('no', '')}".lower().replace(",", " ").split()
    if any(_covers(entry, host, port) for entry in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry is `*`, an address, a range or a domain with its subdomains, perhaps with a port."""
    if with_port := _WITH_PORT.fullmatch(entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.removeprefix('*').strip('.')}")
    try:
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*"
