"""launchpadlib, as one thread uses it: credentials, one blocking request, and errors that name their cause."""

import configparser
import http.client
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httplib2
import orjson
from launchpadlib.credentials import AnonymousAccessToken, Credentials
from launchpadlib.launchpad import Launchpad, LaunchpadOAuthAwareHttp
from lazr.restfulclient._browser import Browser
from lazr.restfulclient.errors import CredentialsFileError, HTTPError

from ppaflow.clock import utc_now
from ppaflow.errors import Retry, Stall
from ppaflow.text import one_line

CONSUMER = "ppaflow"
MAX_ANSWER = 16 << 20
"""A full page of builds has about half a megabyte."""
_BAD_TOKEN = (b"Unknown access token", b"Expired token", b"Invalid token", b"Unknown consumer", b"Invalid signature")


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
    return Unavailable(f"No usable answer from Launchpad: {type(error).__name__}.")


class Missing(Stall):
    """404."""


class Denied(Stall):
    """401 for a token that is good but may not do this."""


class BadRequest(Stall):
    """400, with Launchpad's explanation."""


@dataclass(frozen=True)
class Token:
    """Who asks. Answers are shared only between equal tokens."""

    identity: tuple[str, ...] = field(repr=False)
    credentials: Any = field(repr=False, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Token":
        """From a launchpadlib credentials file."""
        try:
            credentials = Credentials.from_string("\n".join(line.strip("\ufeff \t") for line in text.splitlines()))
        except (configparser.Error, CredentialsFileError):
            message = "It is not a launchpadlib credentials file. `ppaflow login` makes one."
            raise Stall("CredentialsInvalid", message) from None
        token = credentials.access_token
        return cls((credentials.consumer.key, token.key, token.secret), credentials)


ANONYMOUS = Token((), Credentials(CONSUMER, access_token=AnonymousAccessToken()))


class Answer(NamedTuple):
    body: Any
    date: datetime
    """Launchpad's clock."""
    started: float
    """time.monotonic() when it was asked for."""
    location: str | None = None


class _BoundedResponse(http.client.HTTPResponse):
    def read(self, amt: int | None = None) -> bytes:
        content = super().read(MAX_ANSWER + 1 if amt is None else amt)
        if len(content) > MAX_ANSWER:
            raise Unavailable(f"Launchpad's answer is over the limit of {MAX_ANSWER >> 20} MiB.")
        return content


class _Connection(LaunchpadOAuthAwareHttp):  # type: ignore[misc]
    answering: socket.socket | None = None
    """http.client lets go of the socket of an answer that will close it, while that answer is still being read."""

    def _response(self, sock: socket.socket, **options: Any) -> _BoundedResponse:
        self.answering = sock
        return _BoundedResponse(sock, **options)

    def _conn_request(self, connection: Any, uri: str, method: str, body: str | None, headers: Any) -> Any:
        """httplib2 sends a request again if its connection closes unanswered, which a write must not be."""
        connection.response_class = self._response
        if method == "GET":
            return super()._conn_request(connection, uri, method, body, headers)
        # On a connection that went stale while idle, nobody could tell whether the write had arrived.
        connection.close()
        connection.request(method, uri, body, {**headers, "accept-encoding": "identity"})
        response = connection.getresponse()
        return httplib2.Response(response), response.read()


class Session(Launchpad):  # type: ignore[misc]
    """Not thread-safe. We read plain JSON, so it does without the WADL: two requests and 19 MB for each instance."""

    def __init__(self, timeout: float) -> None:
        # launchpadlib never prunes its cache, and its retries would repeat a POST.
        self._browser = Browser(self, None, False, timeout, httplib2.proxy_info_from_environment, CONSUMER, 0)
        # The token is sent to whichever host a redirect names.
        self._browser._connection.follow_redirects = False

    def httpFactory(self, *arguments: object) -> _Connection:
        return _Connection(self, None, *arguments)

    def abort(self) -> None:
        """Ends its request, from any thread, and with it the session."""

        def refuse() -> None:
            raise ConnectionAbortedError

        connections = list(self._browser._connection.connections.values())
        for connection in connections:
            connection.connect = refuse
        for sock in filter(None, [self._browser._connection.answering, *(each.sock for each in connections)]):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def send(self, token: Token, method: str, url: str, body: str | None) -> Answer:
        """Its body is bytes, for `decoded`."""
        connection = self._browser._connection
        connection.authorizer = token.credentials
        content_type = "application/x-www-form-urlencoded" if method == "POST" else "application/json"
        started = time.monotonic()
        try:
            headers = {"Content-Type": content_type} if body else None
            response, content = self._browser._request(url, body, method, extra_headers=headers)
            if response.status >= 300:
                raise HTTPError(response, content)
            date = parsedate_to_datetime(response["date"]) if "date" in response else utc_now()
            return Answer(content, date, started, response.get("location"))
        except HTTPError as error:
            raise _translated(error.response, error.content) from None
        except (Unavailable, OSError, httplib2.HttpLib2Error, http.client.HTTPException, ValueError) as error:
            # Otherwise the next request could read this one's late answer.
            connection.close()
            if isinstance(error, Unavailable):
                raise
            raise (timed_out() if isinstance(error, TimeoutError) else unusable(error)) from None


def decoded(answer: Answer, method: str) -> Answer:
    """Not on a session's thread: parsing a page takes megabytes, and malloc keeps what each thread has once used."""
    try:
        # Only a write may go unanswered: an empty read would pass for absence.
        return answer._replace(body=orjson.loads(answer.body) if answer.body or method == "GET" else None)
    except ValueError as error:
        raise unusable(error) from None


def _translated(response: Any, content: bytes) -> Exception:
    status = response.status
    if status == 404:
        return Missing("NotFound", "Launchpad has no such thing.")
    if status in (401, 403):
        # The body repeats the token.
        if cause := next((each for each in _BAD_TOKEN if content.startswith(each)), None):
            return Stall("CredentialsRejected", f"Launchpad refused the token ({cause.decode()}). Replace it.")
        return Denied("AccessDenied", "Launchpad does not allow this with the token given.")
    if status == 400:
        return BadRequest("LaunchpadRefused", f"Launchpad refused: {one_line(content.decode(errors='replace'))}")
    if 300 <= status < 400:
        return Stall("ArchiveMoved", f"Launchpad redirects to {one_line(response.get('location', '').split('?')[0])}.")
    retry_after = response.get("retry-after", "")
    return Unavailable(
        f"Launchpad answered {status}.", status, min(int(retry_after), 60) if retry_after.isdecimal() else 0
    )
