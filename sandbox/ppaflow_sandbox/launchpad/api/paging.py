"""Launchpad's pages: plain offsets, and a total that costs a second request."""

from collections.abc import Sequence
from typing import Any

from aiohttp import web
from yarl import URL

from ..errors import Refusal
from .call import Call

DEFAULT_SIZE = 75
MAX_SIZE = 300
# Every timeout comes with this Retry-After, which says nothing about when a smaller page would be answered.
_TIMEOUT_HEADERS = {"Retry-After": "900", "X-Lazr-OopsId": "OOPS-" + "0" * 32}
_TIMEOUT_PAGE = "<!DOCTYPE html>\n<html><head><title>Error: Timeout</title></head></html>\n"


def page(call: Call, url: URL, entries: Sequence[Any], entry_type: str | None = None) -> dict[str, Any]:
    """One page of an operation's result or, given `entry_type`, of an attribute collection."""
    size = _number(url, "ws.size") or DEFAULT_SIZE
    start = _number(url, "ws.start")
    if size > MAX_SIZE:
        raise Refusal(f'Maximum for "ws.size" parameter is {MAX_SIZE}.')
    limit = call.faults.timeout_above_rows
    if limit is not None and min(size, len(entries) - start) > limit:
        raise web.HTTPServiceUnavailable(headers=_TIMEOUT_HEADERS, text=_TIMEOUT_PAGE, content_type="text/html")
    unpaged = url.without_query_params("ws.size", "ws.start", "memo", "direction")

    def link(parameters: dict[str, int | str]) -> str:
        return call.tx.origin + unpaged.extend_query(parameters).raw_path_qs

    more = start + size < len(entries)
    document: dict[str, Any] = {"start": start}
    if more and not entry_type:
        document["total_size_link"] = link({"ws.show": "total_size"})
    else:
        document["total_size"] = max(len(entries), start)  # Launchpad adds the page to `start`, even past the end
    if more:
        document["next_collection_link"] = link({"ws.size": size, "memo": start + size, "ws.start": start + size})
    if start:
        backwards: dict[str, int | str] = {"ws.size": size, "direction": "backwards", "memo": start}
        document["prev_collection_link"] = link(backwards | {"ws.start": start - size} if start > size else backwards)
    if entry_type:
        document["resource_type_link"] = call.link(f"/#{entry_type}-page-resource")
    document["entries"] = [call.render(entry) for entry in entries[start : start + size] if call.caller.sees(entry)]
    return document


def _number(url: URL, name: str) -> int:
    try:
        return max(int(url.query.get(name, "")), 0)
    except ValueError:
        return 0
