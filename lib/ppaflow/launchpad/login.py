"""Getting a token: Launchpad issues a request, a person approves it in a browser, and we exchange it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
from launchpadlib.credentials import AccessToken, Credentials
from launchpadlib.uris import web_root_for_service_root

from ppaflow.base.errors import Stall
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad.network import Network
from ppaflow.launchpad.session import CONSUMER, Unavailable, exchange, unusable


class Login:
    """Raises Unavailable when Launchpad does not answer. launchpadlib's own requests take no CA and no timeout."""

    def __init__(self, http: aiohttp.ClientSession, web_root: str, request: Any) -> None:
        self._http = http
        self._web_root = web_root
        self._request = request
        self.page = f"{web_root}+authorize-token?{urlencode({'oauth_token': request.key})}"
        """Where a person decides."""

    @classmethod
    @asynccontextmanager
    async def begin(cls, settings: LaunchpadSettings) -> AsyncIterator[Self]:
        web_root = web_root_for_service_root(settings.launchpad_url)
        async with Network().for_writes(aiohttp.ClientTimeout(settings.launchpad_timeout)) as http:
            yield cls(http, web_root, await _token(http, web_root, "+request-token", oauth_signature="&"))

    async def credentials(self) -> str | None:
        """The text of a credentials file, or None until the person has decided."""
        proof = {"oauth_token": self._request.key, "oauth_signature": f"&{self._request.secret}"}
        try:
            token = await _token(self._http, self._web_root, "+access-token", **proof)
        except Unavailable as error:
            if error.status == 401:
                return None
            if error.status == 403:
                raise Stall("LoginDeclined", "You gave ppaflow no access, so there is no token.") from None
            raise
        return f"{Credentials(CONSUMER, access_token=token).serialize().decode().strip()}\n"


async def _token(http: aiohttp.ClientSession, web_root: str, page: str, **proof: str) -> Any:
    form = urlencode({"oauth_consumer_key": CONSUMER, "oauth_signature_method": "PLAINTEXT", **proof})
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Referer": web_root}
    response, content = await exchange(http, "POST", web_root + page, form, headers)
    if response.status != 200:
        raise Unavailable(f"Launchpad answered {response.status}.", response.status)
    try:
        return AccessToken.from_string(content.decode())
    except (KeyError, ValueError) as error:
        raise unusable(error) from None
