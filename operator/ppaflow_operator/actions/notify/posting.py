"""One POST of a notification, and what its answer asks for."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from ppaflow_operator.actions.notify.address_guard import AddressRefused, check_for_proxy, guarded_connector, is_named
from ppaflow_operator.settings import OperatorSettings

TIMEOUT_SECONDS = 15
LONGEST_RETRY_AFTER = 3600
_SECONDS = r"[0-9]+(?:\.[0-9]+)?"
_OLD_DISCORD = re.compile(r"/api/(v[67]/)?webhooks/")


class Answer(NamedTuple):
    status: int | None
    cause: str
    retry_after: float = 0

    @property
    def is_rate_limit(self) -> bool:
        """GitHub may say so with a 403, which then names a time."""
        return self.status == 429 or (self.status == 403 and self.retry_after > 0)


async def post(settings: OperatorSettings, url: URL, headers: CIMultiDict[str], body: bytes) -> Answer:
    """Raises AddressRefused. Each has a session of its own, so no cookie or connection passes between namespaces."""
    host, allowed = url.raw_host or "", settings.notify_allow
    proxy = settings.notify_proxy.get_secret_value() if settings.notify_proxy and not is_named(host, allowed) else None
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            if proxy:
                await check_for_proxy(host, allowed)
            async with (
                aiohttp.ClientSession(connector=None if proxy else guarded_connector(host, allowed)) as session,
                session.post(url, data=body, headers=headers, proxy=proxy, allow_redirects=False) as response,
            ):
                status = response.status
                words = await response.content.read(1000) if status == 429 else b""
                return Answer(status, f"It was answered {status}.", retry_after(url, response.headers.copy(), words))
    except aiohttp.ClientHttpProxyError as error:
        return Answer(None, f"The proxy answered {error.status}.")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        if isinstance(refused := getattr(error, "os_error", None), AddressRefused):
            raise refused from None
        # Their own messages hold the URL, which is a secret.
        return Answer(None, f"It was not delivered ({type(error).__name__}).")


def retry_after(url: URL, headers: CIMultiDict[str], body: bytes) -> float:
    """In seconds, and 0 if the answer does not say."""
    in_body = re.search(rf'"retry_after"\s*:\s*({_SECONDS})', body.decode("latin-1"))
    text = in_body[1] if in_body else headers.get("Retry-After", "").strip()
    if re.fullmatch(_SECONDS, text):
        seconds = float(text)
        # At the URL that Discord hands out, it has been known to answer in milliseconds.
        if seconds >= 100 and _OLD_DISCORD.match(url.path):
            seconds /= 1000
    elif until := _date(text) or _quota_renewal(headers):
        # The server's clock may differ from ours.
        seconds = (until - (_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds()
    else:
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)


def _quota_renewal(headers: CIMultiDict[str]) -> datetime | None:
    """As GitHub says it. It names the time in every answer, also while requests remain."""
    reset = headers.get("X-RateLimit-Reset", "")
    is_spent = headers.get("X-RateLimit-Remaining") == "0" and re.fullmatch("[0-9]{10}", reset)
    return datetime.fromtimestamp(int(reset), UTC) if is_spent else None


def _date(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(text)
        return date.replace(tzinfo=date.tzinfo or UTC)
    return None
