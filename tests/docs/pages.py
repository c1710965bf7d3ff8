"""The manual's pages, as text."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    """Each fenced block's language and text."""
    return FENCED.findall(page)


def prose(page):
    return FENCED.sub("", page)


def quoted(page):
    """The words that are set as code, outside fenced blocks."""
    return {word for span in re.findall(r"`([^`]+)`", prose(page)) for word in re.findall(r"[\w-]+", span)}
