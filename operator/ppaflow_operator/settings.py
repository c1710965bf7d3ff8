"""The operator's settings."""

from typing import Annotated

from pydantic import BeforeValidator, IPvAnyNetwork
from pydantic_settings import NoDecode

from ppaflow.settings import LaunchpadSettings, RootUrl, ServiceSettings


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class OperatorSettings(ServiceSettings, LaunchpadSettings):
    watch_namespaces: Annotated[frozenset[str], NoDecode, BeforeValidator(_split)] = frozenset()
    notify_allow: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split)] = ()
    public_url: RootUrl | None = None

    @property
    def scopes(self) -> list[str | None]:
        """The namespaces to list in, where None is all of them."""
        return [*sorted(self.watch_namespaces)] or [None]
