"""Reading a request and checking that Launchpad sent it. Each check raises a Refusal."""

import asyncio
import hmac
import re
from collections.abc import Iterable

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from ppaflow_receiver.answers import Refusal
from ppaflow_receiver.connections import Connection
from ppaflow_receiver.settings import MAX_BODY

DELIVERY = "X-Launchpad-Delivery"
EVENT_TYPE = "X-Launchpad-Event-Type"
SIGNATURE = "X-Hub-Signature"

_WORD = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
# An object name that does not end as the journal's own names for a reused ID do.
_DELIVERY_ID = re.compile(rf"(?=.{{1,64}}$){_WORD}(?:[.]{_WORD})*(?<!-[0-9a-f]{{8}})")
_EVENT_TYPE = re.compile("[ -~]{1,200}")


async def read_body(request: web.BaseRequest, connection: Connection, seconds: float) -> bytes:
    if (request.content_length or 0) > MAX_BODY:
        raise _too_large()
    try:
        body = request.content.read_nowait() if request.content.is_eof() else await _read_rest(request, seconds)
    except TimeoutError:
        raise Refusal("BodyTimeout", f"The body did not arrive within {seconds:g} s.") from None
    except OSError:
        raise Refusal("BodyTimeout", "The connection closed before the body ended.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        refusal = Refusal("BadHeader", "The body is not framed as the headers say.")
        connection.cut(refusal)
        raise refusal from None
    if len(body) > MAX_BODY:
        raise _too_large()
    return body


async def _read_rest(request: web.BaseRequest, seconds: float) -> bytes:
    body = bytearray()
    async with asyncio.timeout(seconds):
        if request.version == HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while len(body) <= MAX_BODY and (chunk := await request.content.readany()):
            body += chunk
    return bytes(body)


def _too_large() -> Refusal:
    return Refusal("BodyTooLarge", f"The body is over {MAX_BODY // 1024} KiB.")


def delivery_id(request: web.BaseRequest) -> str:
    return _header(request, DELIVERY, _DELIVERY_ID, "a number")


def event_type(request: web.BaseRequest) -> str:
    return _header(request, EVENT_TYPE, _EVENT_TYPE, "an event type")


def _header(request: web.BaseRequest, name: str, form: re.Pattern[str], hint: str) -> str:
    values = [value.strip(" \t") for value in request.headers.getall(name, ())]
    if not values:
        raise Refusal("BadHeader", f"The header {name} is missing.")
    if len(values) > 1 or not form.fullmatch(values[0]):
        raise Refusal("BadHeader", f"The header {name} must be given once, as {hint}.")
    return values[0]


def require_json(request: web.BaseRequest) -> None:
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal("NotJson", "The Content-Type must be application/json.")
    if request.headers.get("Content-Encoding", "").strip().lower() not in ("", "identity"):
        raise Refusal("NotJson", "The body must not be compressed.")


def verify_signature(request: web.BaseRequest, body: bytes, secrets: Iterable[str]) -> None:
    given = request.headers.get(SIGNATURE, "").encode(errors="replace").strip().lower()
    if not given:
        raise Refusal("SignatureMissing", f"The header {SIGNATURE} is missing: give the webhook its secret.")
    expected = (b"sha1=" + hmac.digest(secret.encode(), body, "sha1").hex().encode() for secret in secrets)
    if not any(hmac.compare_digest(given, each) for each in expected):
        raise Refusal("SignatureWrong", "The signature is wrong: the webhook's secret must equal the subscription's.")
