"""The three pages of Launchpad's web root that issue an OAuth token."""

import secrets
from dataclasses import dataclass
from urllib.parse import urlencode

from aiohttp import web

from .access import Caller
from .errors import Forbidden, Refusal, Unauthorized
from .simulator import SIMULATOR, arguments_of

_LEVELS = {
    "WRITE_PRIVATE": Caller(),
    "DESKTOP_INTEGRATION": Caller(),
    "WRITE_PUBLIC": Caller(private=False),
    "READ_PRIVATE": Caller(write=False),
    "READ_PUBLIC": Caller(write=False, private=False),
    "UNAUTHORIZED": None,
}


@dataclass(slots=True)
class _RequestToken:
    secret: str
    level: str | None = None


class Login:
    def __init__(self) -> None:
        self._requests: dict[str, _RequestToken] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/+request-token", self._request_token),
            web.route("*", "/+authorize-token", self._authorize_token),
            web.post("/+access-token", self._access_token),
        ]

    async def _request_token(self, request: web.Request) -> web.Response:
        form = await arguments_of(request)
        if not form.get("oauth_consumer_key") or form.get("oauth_signature_method") != "PLAINTEXT":
            raise Unauthorized("A consumer key and a PLAINTEXT signature are required.")
        token = _new_token()
        self._requests[token["oauth_token"]] = _RequestToken(token["oauth_token_secret"])
        if request.headers.get("Accept") == "application/json":
            return web.json_response(token)
        return web.Response(text=urlencode(token))

    async def _authorize_token(self, request: web.Request) -> web.Response:
        """Opening the page stands for the person choosing the first level on offer."""
        pending = self._requests.get(request.query.get("oauth_token", ""))
        level = request.query.get("permission") or request.query.get("allow_permission", "WRITE_PRIVATE")
        if not pending:
            raise Refusal("Unable to identify the application: the request token is unknown or used up.")
        if level not in _LEVELS:
            raise Refusal(f"The permission must be one of {', '.join(_LEVELS)}.")
        pending.level = level
        return web.Response(text=f"The application's access level is now {level}. You may close this page.\n")

    async def _access_token(self, request: web.Request) -> web.Response:
        form = await arguments_of(request)
        key = form.get("oauth_token", "")
        pending = self._requests.get(key)
        if not pending:
            raise Unauthorized("No request token specified.")
        if form.get("oauth_signature") != f"&{pending.secret}":
            raise Unauthorized("Invalid OAuth signature.")
        if not pending.level:
            raise Unauthorized("Request token has not yet been reviewed. Try again later.")
        caller = _LEVELS[pending.level]
        if not caller:
            raise Forbidden("End-user refused to authorize request token.")
        del self._requests[key]
        token = _new_token()
        request.app[SIMULATOR].tokens[token["oauth_token"]] = caller
        return web.Response(text=urlencode({**token, "lp.context": "None"}))


def _new_token() -> dict[str, str]:
    return {"oauth_token": secrets.token_hex(10), "oauth_token_secret": secrets.token_hex(40)}
