"""Helpers for text that people read."""

from collections.abc import Iterable


def one_line(text: str, limit: int = 300) -> str:
    """Foreign text made safe for a message: one line, no control characters, bounded."""
    line = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in " ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def listing(items: Iterable[str], limit: int = 8) -> str:
    names = list(dict.fromkeys(items))
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
