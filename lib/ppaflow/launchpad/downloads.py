"""Public files, fetched without credentials and within limits of size and time."""

from collections.abc import Mapping
from typing import NamedTuple

import aiohttp

from ppaflow.apt.errors import Unreadable

MAX_DOWNLOAD = 64 << 20


class Download(NamedTuple):
    content: bytes
    validators: dict[str, str]


async def download(
    http: aiohttp.ClientSession, url: str, name: str, validators: Mapping[str, str] | None = None
) -> Download | None:
    """None if it is as `validators` describe it. Messages call it `name`."""
    try:
        async with http.get(url, headers={"Cache-Control": "max-age=0", **(validators or {})}) as response:
            if response.status == 304 and validators:
                return None
            if response.status != 200:
                raise Unreadable(f"The request for {name} was answered {response.status}.", response.status)
            return Download(await _content(response, name), _validators(response))
    except TimeoutError:
        raise Unreadable(f"{name} did not arrive in time.") from None
    except aiohttp.ClientError as error:
        raise Unreadable(f"Could not fetch {name}: {type(error).__name__}.") from None


async def _content(response: aiohttp.ClientResponse, name: str) -> bytes:
    content = bytearray()
    while max(len(content), response.content_length or 0) <= MAX_DOWNLOAD:
        if not (chunk := await response.content.readany()):
            return bytes(content)
        content += chunk
    raise Unreadable(f"{name} is over the limit of {MAX_DOWNLOAD >> 20} MiB.")


def _validators(response: aiohttp.ClientResponse) -> dict[str, str]:
    # Last-Modified has whole seconds, so it only serves where there is no ETag.
    for theirs, ours in (("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")):
        if theirs in response.headers:
            return {ours: response.headers[theirs]}
    return {}
