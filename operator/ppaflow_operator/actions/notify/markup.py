"""Foreign text in a chat message. It stays text in Slack, Mattermost and Discord, and within a length."""

import html
import re
from collections.abc import Iterable
from urllib.parse import quote

from ppaflow.base.text import listing, one_line

MAX_LINK = 600
MAX_BLOCK_LINES = 8
# Not every server overlooks a mention in a code span, and Discord finds these two even within a word.
_MENTION = re.compile(r"(?<![a-z0-9])@|@(?=everyone|here)", re.IGNORECASE | re.ASCII)


def length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def code(text: str, limit: int = 300) -> str:
    """Outside a code span, the tildes of a version would strike text through, and <!channel> would ring everybody."""
    for characters in range(limit, 0, -10):
        if length(escaped := _escaped(one_line(text, characters))) <= limit:
            break
    return f"`{escaped}`"


def names(items: Iterable[str], most: int = 6, limit: int = 300) -> str:
    """It names fewer before it loses the count of the rest."""
    items = list(dict.fromkeys(items))
    return code(
        next((text for n in range(most, 1, -1) if len(text := listing(items, n)) <= limit), listing(items, 1)), limit
    )


def block(text: str, limit: int) -> str:
    """The end of a program's output, where it says what went wrong."""
    lines = [line for each in text.splitlines() if (line := one_line(each, len(each) + 1))]
    tail = "\n".join(lines[-MAX_BLOCK_LINES:])
    for characters in range(limit, 0, -10):
        if length(escaped := _escaped(tail if len(tail) <= characters else "…" + tail[-characters:])) <= limit:
            break
    return f"```\n{escaped}\n```"


def link(url: str | None, label: str) -> str:
    target = quote(url or "", safe=":/~+%=?")
    return f"<{target}|{label}>" if re.match("https?://", target) and len(target) <= MAX_LINK else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _escaped(text: str) -> str:
    return html.escape(_MENTION.sub("@\N{ZERO WIDTH SPACE}", text.replace("`", "'")), quote=False)
