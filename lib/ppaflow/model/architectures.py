"""Architecture names that are surely mistakes. Any other passes, since Launchpad gains new ones."""

import re
from difflib import SequenceMatcher

_CURRENT = ("amd64", "amd64v3", "arm64", "armhf", "i386", "ppc64el", "riscv64", "s390x")
_OTHERS = ("all", "armel", "hppa", "ia64", "loong64", "lpia", "powerpc", "ppc64", "riscv32", "sparc")
_ELSEWHERE = {
    "amd64": r"x86[_-]?64|x64",
    "amd64v3": r"(x86[_-]?64|amd64)[_/-]?v3",
    "arm64": r"aarch64|armv8a?|arm64/?v8",
    "armhf": r"arm|arm32(v7)?|arm/?v7h?l?",
    "i386": r"x86|386|i[4-6]86",
    "ppc64el": r"(ppc|powerpc)64le",
}
"""As uname, Docker, Go and others call them."""
_NEAR = 0.8


def architecture_fault(pattern: str) -> str | None:
    """Of a name in lower case, which may start with `!`. A glob has none."""
    name = pattern.removeprefix("!").strip()
    bare = name.removeprefix("linux/")
    if re.search(r"[*?\[]", name) or re.sub(r"(?<=[0-9])v[1-7]$", "", name) in (*_CURRENT, *_OTHERS):
        return None
    if name == "any":
        return "Launchpad has no architecture any. Name none to get them all."
    nearest = [real for real, others in _ELSEWHERE.items() if re.fullmatch(others, bare)] or _nearest(bare)
    return f"Launchpad has no architecture {name}. Did you mean {' or '.join(nearest)}?" if nearest else None


def _nearest(name: str) -> list[str]:
    """Swapped letters are nearest of all: amr64 is arm64 sooner than amd64."""
    scores = {real: (sorted(real) == sorted(name), SequenceMatcher(None, name, real).ratio()) for real in _CURRENT}
    best = max(scores.values())
    return [real for real, score in scores.items() if score == best and score >= (False, _NEAR)]
