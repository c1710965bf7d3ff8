"""The operator's settings."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, HttpUrl, PlainValidator, SecretStr
from pydantic_settings import NoDecode

from ppaflow.base.settings import LaunchpadSettings, RootUrl, ServiceSettings

Allowed = IPv4Network | IPv6Network | str
"""A network, or a host name that may begin with `*.`."""


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _allowed(entry: object) -> Allowed:
    name = str(entry).lower().removesuffix(".")
    if re.fullmatch(r"(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*", name):
        return name
    try:
        return ip_network(str(entry))
    except ValueError:
        raise ValueError(f"{entry} is neither a CIDR nor a host name, such as 10.0.0.0/8 or *.chat.svc") from None


def _proxy(url: SecretStr) -> SecretStr:
    try:
        return SecretStr(str(HttpUrl(url.get_secret_value())))
    except ValueError:
        # It may hold a password.
        raise ValueError("it must be an http or https URL, such as http://proxy.example.org:3128") from None


class OperatorSettings(ServiceSettings, LaunchpadSettings):
    watch_namespaces: Annotated[frozenset[str], NoDecode, BeforeValidator(_split)] = frozenset()
    notify_allow: Annotated[
        tuple[Annotated[Allowed, PlainValidator(_allowed)], ...], NoDecode, BeforeValidator(_split)
    ] = ()
    notify_proxy: Annotated[SecretStr, AfterValidator(_proxy)] | None = None
    public_url: RootUrl | None = None

    @property
    def scopes(self) -> list[str | None]:
        """The namespaces to list in, where None is all of them."""
        return [*sorted(self.watch_namespaces)] or [None]
