"""PPA names, in every usual spelling."""

import re
from dataclasses import dataclass

_NAME = r"[a-z0-9][a-z0-9+.-]*"
_TILDE = r"(?:~|%7e)"
_PLUS = r"(?:[+]|%2b)"
_IN_URL = r"[a-z0-9](?:[a-z0-9+.-]|%2b)*"
_REST = r"(?:[/?#][^ ]*)?"
# Each has the groups owner and name. They are also a CRD rule, so they keep to what RE2 and Python share.
_SPELLINGS = (
    rf"(?:ppa: *)?~?({_NAME})/(?:[+]archive/)?(?:ubuntu/)?({_NAME})/?",
    rf"ppa: *~?({_NAME})()/?",
    rf"(?:(?:https?://)?(?:[a-z]+[.])*launchpad[.]net)?(?:/devel|/1[.]0)?/{_TILDE}({_IN_URL})/{_PLUS}archive/"
    rf"(?:ubuntu/)?({_IN_URL})(?:/|/{_PLUS}[^ ]*|/?[?#][^ ]*)?",
    rf"(?:https?://)?(?:private-)?ppa[.]launchpad(?:content)?[.]net/({_IN_URL})/({_IN_URL})(?:/|/ubuntu{_REST})?",
)
ARCHIVE_PATTERN = rf"(?i)^\s*(?:{'|'.join(_SPELLINGS)})\s*$"
ARCHIVE_HINT = "write it as ppa:owner/name, such as ppa:acme/nightly, or paste the PPA's Launchpad URL"


@dataclass(frozen=True, slots=True)
class Archive:
    owner: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Archive":
        found = re.match(ARCHIVE_PATTERN, text, re.ASCII) if len(text) <= 512 else None
        if not found:
            # A private PPA's apt address holds a token.
            shown = re.sub(r"//.*@", "//…@", text[:4096])[:80]
            raise ValueError(f"{shown!r} does not name a PPA: {ARCHIVE_HINT}")
        owner, name = (part.lower().replace("%2b", "+") for part in found.groups() if part is not None)
        return cls(owner, name or "ppa")

    def __str__(self) -> str:
        return f"ppa:{self.owner}/{self.name}"

    @property
    def path(self) -> str:
        """As in webhook payloads, and under the API's root."""
        return f"/~{self.owner}/+archive/ubuntu/{self.name}"

    @property
    def apt_path(self) -> str:
        return f"{self.owner}/{self.name}/ubuntu"
