"""One request to Launchpad's API: who asks, the answer, and errors that name their cause."""

import html
import re
import time
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp
import orjson
from yarl import URL

from ppaflow.base.clock import utc_now
from ppaflow.base.errors import Retry, Stall
from ppaflow.base.text import one_line
from ppaflow.launchpad.credentials import parse_credentials

CONSUMER = "ppaflow"
MAX_ANSWER = 16 << 20
"""A full page of builds has about half a megabyte."""
_BAD_TOKEN = (b"Unknown access token", b"Expired token", b"Invalid token", b"Unknown consumer", b"Invalid signature")
_NO_TOKEN = b"Cannot check copy permissions (no requester)"


class Unavailable(Retry):
    """Launchpad did not answer, or answered with an error of its own."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0, timed_out: bool = False) -> None:
        super().__init__("LaunchpadUnavailable", message)
        self.status = status
        self.retry_after = retry_after
        self.timed_out = timed_out


def timed_out() -> Unavailable:
    return Unavailable("Launchpad did not answer in time.", timed_out=True)


def unusable(error: Exception) -> Unavailable:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = one_line(getattr(error.certificate_error, "verify_message", "it is not valid"), 100)
        return Unavailable(f"Launchpad's certificate is refused: {cause}. SSL_CERT_FILE names the CAs to trust.")
    return Unavailable(f"No usable answer from Launchpad: {type(error).__name__}.")


class Missing(Stall):
    """404."""


class Denied(Stall):
    """The token is good but may not do this, or there is none."""


class BadRequest(Stall):
    """400, with Launchpad's explanation."""


class Moved(Stall):
    """3xx. It is never followed with a token."""

    def __init__(self, location: str) -> None:
        self.location = location.split("?")[0]
        self.secret_location = location
        """With its query, which may hold a key."""
        super().__init__("ArchiveMoved", f"Launchpad redirects to {one_line(self.location)}.")


@dataclass(frozen=True)
class Token:
    """Who asks. Answers are shared only between equal tokens."""

    identity: tuple[str, ...] = field(repr=False)
    credentials: Any = field(repr=False, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Token":
        """From a launchpadlib credentials file."""
        credentials = parse_credentials(text)
        token = credentials.access_token
        return cls((credentials.consumer.key, token.key, token.secret), credentials)


ANONYMOUS = Token((), None)


class Answer(NamedTuple):
    body: Any
    date: datetime
    """Launchpad's clock."""
    started: float
    """time.monotonic() when it was asked for."""
    location: str | None = None
    page_size: int = 0
    """The `ws.size` that it answers, which may be less than the caller's."""


async def send(http: aiohttp.ClientSession, token: Token, method: str, url: str, body: str | None) -> Answer:
    headers = {"Accept": "application/json"}
    if body:
        headers["Content-Type"] = "application/x-www-form-urlencoded" if method == "POST" else "application/json"
    started = time.monotonic()
    try:
        if token.credentials:
            token.credentials.authorizeRequest(url, method, body, headers)
        response, content = await exchange(http, method, url, body, headers)
        if response.status >= 300:
            raise _translated(response, content)
        date = parsedate_to_datetime(response.headers["Date"]) if "Date" in response.headers else utc_now()
        # Only a write may go unanswered: an empty read would pass for absence.
        decoded = orjson.loads(content) if content or method == "GET" else None
    except ValueError as error:
        raise unusable(error) from None
    return Answer(decoded, date, started, response.headers.get("Location"))


async def exchange(
    http: aiohttp.ClientSession, method: str, url: str, body: str | None, headers: dict[str, str]
) -> tuple[aiohttp.ClientResponse, bytearray]:
    """Follows no redirect, since the request may hold a token."""
    content = bytearray()
    try:
        async with http.request(
            method, URL(url, encoded=True), data=body, headers=headers, allow_redirects=False
        ) as response:
            async for piece in response.content.iter_any():
                content += piece
                if len(content) > MAX_ANSWER:
                    raise Unavailable(f"Launchpad's answer is over the limit of {MAX_ANSWER >> 20} MiB.")
    except TimeoutError:
        raise timed_out() from None
    except aiohttp.ClientError as error:
        raise unusable(error) from None
    return response, content


def _translated(response: aiohttp.ClientResponse, content: bytearray) -> Exception:
    status = response.status
    if status == 404:
        # Any other 404 names Launchpad's Python objects.
        return Missing(
            "NotFound", _said(content) if content.startswith(b"No such ") else "Launchpad has no such thing."
        )
    if status in (401, 403):
        # The body repeats the token.
        if cause := next((each for each in _BAD_TOKEN if content.startswith(each)), None):
            return Stall("CredentialsRejected", f"Launchpad refused the token ({cause.decode()}). Replace it.")
        return Denied("AccessDenied", "Launchpad does not allow this with the token given.")
    if status == 400:
        if content.startswith(_NO_TOKEN):
            return Denied("AccessDenied", "Launchpad does not allow this without a token.")
        return BadRequest("LaunchpadRefused", _said(content))
    if 300 <= status < 400:
        return Moved(response.headers.get("Location", ""))
    # Launchpad's page for a query that timed out always says 15 minutes, though a smaller one would work at once.
    is_timeout = status == 503 and "X-Lazr-OopsId" in response.headers
    retry_after = "" if is_timeout else response.headers.get("Retry-After", "")
    return Unavailable(
        f"Launchpad answered {status}.", status, min(int(retry_after), 60) if retry_after.isdecimal() else 0
    )


def _said(content: bytearray) -> str:
    # Launchpad repeats a webhook's secret that it refuses, and escapes some of its plain text as HTML.
    text = re.sub(
        r"(?ms)^secret: .*", "the webhook's secret is too long or not valid.", content.decode(errors="replace")
    )
    return f"Launchpad refused: {one_line(html.unescape(text))}"
