"""One API request, and entries as that request's caller sees them."""

import zlib
from dataclasses import dataclass
from typing import Any

import orjson

from ..access import Caller
from ..faults import Faults
from ..simulator import Simulator
from ..world.archive import Archive
from ..world.packages import Source
from ..world.state import Transaction
from .entries import ARCHIVE, ENTRY_TYPES
from .paths import ROOT

REDACTED = "tag:launchpad.net:2008:redacted"
_PUBLIC_FIELDS = {"name", "displayname", "reference", "private", *(name for name in ARCHIVE if name.endswith("_link"))}
_SUBSCRIBER_FIELDS = _PUBLIC_FIELDS | {"description", "signing_key_fingerprint"}


def _prefix(field: str) -> str | None:
    """What stands between the host and the field's path; None if the field is not a path."""
    if field == "web_link" or (field.endswith("_url") and field != "delivery_url"):
        return ""
    return ROOT if field.endswith("_link") else None


_PATH_FIELDS = {
    kind: [(field, prefix) for field in fields if (prefix := _prefix(field)) is not None]
    for kind, (_, fields) in ENTRY_TYPES.items()
}


@dataclass(frozen=True, slots=True)
class Call:
    simulator: Simulator
    caller: Caller
    tx: Transaction
    faults: Faults

    def link(self, path: str) -> str:
        return f"{self.tx.origin}{ROOT}{path}"

    def render(self, entry: Any) -> dict[str, Any]:
        type_name, fields = ENTRY_TYPES[type(entry)]
        document: dict[str, Any] = {name: read(entry) for name, read in fields.items()}
        for name, prefix in _PATH_FIELDS[type(entry)]:
            if path := document[name]:
                document[name] = f"{self.tx.origin}{prefix}{path}"
        if isinstance(entry, Archive) and not self.caller.views(entry):
            visible = _SUBSCRIBER_FIELDS if self.caller.lists(entry) else _PUBLIC_FIELDS
            document |= dict.fromkeys(document.keys() - visible, REDACTED)
        if isinstance(entry, Source) and entry.upload and not self.caller.sees(entry.upload):
            document["packageupload_link"] = REDACTED
        document["self_link"] = self.link(entry.path)
        document["resource_type_link"] = self.link(f"/#{type_name}")
        document["http_etag"] = f'"{zlib.crc32(orjson.dumps(document)):08x}"'
        return self.faults.corrupt.applied(document) if self.faults.corrupt else document
