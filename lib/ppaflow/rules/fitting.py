"""A run's context as JSON text, cut to fit where it goes."""

import json
from collections.abc import Callable
from itertools import accumulate, takewhile

from ppaflow.api.base import Json

HISTORY = ("approvals", "waivers", "results", "copies")
"""Lists about other runs. Each has what matters most first, and is cut from its end."""
RESERVED = 8_000
"""The room that the members' details leave for those lists."""
_DETAILS = ((), ("binaries",), ("binaries", "builds", "aptSource", "acceptedAt"))


def fitted(context: Json, limit: int, size: Callable[[str], int] = len) -> str:
    """ASCII, and no larger than `limit` by `size`. It has `truncated`, which says whether anything was left out."""
    if size(whole := _text(context | {"truncated": False})) <= limit:
        return whole
    sizes = {name: size(_text(context[name])) for name in HISTORY if name in context}
    cut: Json = context | {name: [] for name in sizes} | {"truncated": True}
    for dropped in _DETAILS:
        cut["members"] = [{k: v for k, v in each.items() if k not in dropped} for each in context["members"]]
        if size(_text(cut)) + min(sum(sizes.values()), RESERVED) <= limit:
            break
    if size(_text(cut)) > limit:
        cut["members"] = []
    room = limit - size(_text(cut))
    # The short lists go first, and leave the others what they do not need of their share.
    for done, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = room // (len(sizes) - done)
        totals = list(takewhile(share.__ge__, accumulate(size(_text(each)) + 1 for each in context[name])))
        cut[name] = context[name][: len(totals)]
        room -= max(totals, default=0)
    return _text(cut)


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
