"""What people type, as values. A mistake gets one line with the cause and the nearest valid form."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from ppaflow.base import clock
from ppaflow.base.errors import Stall
from ppaflow.base.names import slug
from ppaflow.model.architectures import architecture_fault
from ppaflow.model.archive import Archive
from ppaflow_cli.options import TEXT_FOR_A_FILE
from ppaflow_cli.running import Stop

if TYPE_CHECKING:
    from ppaflow.launchpad.session import Token

PACKAGE = r"[a-z0-9][a-z0-9+.-]{0,254}"
VERSION = r"[A-Za-z0-9][A-Za-z0-9.+~:-]{0,254}"
VERSION_OR_GLOB = r"(?=.{1,255}$)(?![.+~:-])(?:[A-Za-z0-9.+~:*?-]|\[!?[A-Za-z0-9.+~:-]+\])+"
NAME = r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?"
MAX_WORDS = 200
MAX_WORD = 200
MAX_FILE = 32 << 20


def suggestion(typed: str, valid: Iterable[str], prefix: str = "") -> str:
    """To append to a sentence; empty when nothing is near."""
    by_folded = {each.lower(): prefix + each for each in valid}
    return "".join(f" Did you mean {by_folded[near]}?" for near in get_close_matches(typed.lower(), by_folded, 1))


def archive(text: str) -> Archive:
    try:
        return Archive.parse(text)
    except ValueError as error:
        for guess in (re.sub(r"^\s*pp?a+s?[:;/ ]+", "", text), re.sub(r"(?<!ppa)[:\\ ]", "/", text.strip())):
            with suppress(ValueError):
                raise Stop(f"{text[:80]!r} does not name a PPA. Did you mean {Archive.parse(guess)}?") from None
        raise Stop(f"{error}.") from None


def package(text: str) -> tuple[str, str | None]:
    """PACKAGE or PACKAGE=VERSION, where VERSION is in any form that `version_forms.meant_by` knows."""
    name, equals, version = (part.strip() for part in text.replace("==", "=").partition("="))
    name = name.lower()
    if re.match(r"v?[0-9]+[.:][0-9]", name):
        raise Stop(f"{name[:80]!r} is a version, not a package. Write PACKAGE={text.strip()[:80]}.")
    if "*" in name:
        raise Stop(f"{text[:80]!r}: only the version may be a glob. Name each source package, as in hello='1.*'.")
    if not re.fullmatch(PACKAGE, name):
        parts = re.match(rf"({PACKAGE})[_@/: ]+([0-9][^_]*?)(_.*|\.dsc)?$", text.strip(), re.IGNORECASE)
        nearest = f"{parts[1].lower()}={parts[2]}" if parts else name.replace("_", "-").replace(" ", "-")
        hint = f"Did you mean {nearest}?" if parts or re.fullmatch(PACKAGE, nearest) else "Write it as hello=1.0-1."
        raise Stop(f"{text[:80]!r} is not a source package name. {hint}")
    if equals and not re.fullmatch(VERSION_OR_GLOB, version):
        raise Stop(f"{version[:80]!r} is not a Debian version. Write it as {name}=1.0-1, or {name} for the newest.")
    return name, version or None


def placed_package(text: str) -> tuple[str, str | None, str | None]:
    """As `package`, or with /SERIES after it."""
    rest, _, series = text.strip().rpartition("/")
    # hello/1.0 is more likely a version than a series.
    if rest and re.fullmatch(r"[A-Za-z0-9.]+" if "=" in rest else r"[A-Za-z]+", series):
        return *package(rest), series.lower()
    return *package(text), None


def words(values: Sequence[str] | None, most: int = MAX_WORDS) -> tuple[str, ...]:
    """An option that may be repeated, or hold a list."""
    found = [word for value in values or () for word in value.replace(",", " ").lower().split()]
    if len(found) > most or any(len(word) > MAX_WORD for word in found):
        raise Stop(f"An option takes at most {most} values of {MAX_WORD} characters.")
    return tuple(dict.fromkeys(found))


def architectures(values: Sequence[str] | None) -> tuple[str, ...]:
    for fault in filter(None, map(architecture_fault, words(values))):
        raise Stop(f"--arch: {fault}")
    return words(values)


def name(option: str, text: str) -> str:
    """Of a Kubernetes object."""
    if not re.fullmatch(NAME, text):
        raise Stop(f"{option}: {text[:80]!r} is not a Kubernetes name. Did you mean {slug(text, 63) or 'nightly'}?")
    return text


def duration(option: str, text: str) -> timedelta:
    try:
        return timedelta() if text.strip() == "0" else clock.parse_duration(text)
    except ValueError:
        raise Stop(f"{option}: {text[:40]!r} is not a duration{duration_hint(text)}") from None


def duration_hint(text: str) -> str:
    """To append to "… is not a duration"."""
    guess = text.lower().replace(" ", "").replace(",", ".").removesuffix("ago").lstrip("-")
    guess = re.sub(r"([0-9]{1,5})w[a-z]*", lambda weeks: f"{7 * int(weeks[1])}d", guess)
    guess = re.sub(r"(?<=[0-9])(?:(s)ec|(m)in|(h)[or]|(d)ay)[a-z]*", r"\1\2\3\4", guess)
    if re.fullmatch(r"[0-9]{1,6}", guess):
        return f". Did you mean {guess}s, {guess}m, {guess}h or {guess}d?"
    return f". Did you mean {guess}?" if re.fullmatch(clock.DURATION_PATTERN, guess) else f": {clock.DURATION_HINT}."


def since(text: str) -> datetime:
    """A duration ago, or an ISO date, which is in UTC unless it says otherwise."""
    if not re.match(r"\s*[0-9]+[-/][0-9]", text):
        return clock.utc_now() - duration("--since", text)
    try:
        time = datetime.fromisoformat(text.strip())
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Stop(f"--since: {text[:40]!r} is not a date. Write it as 2026-03-01, or a duration as 14d.") from None
    if time > clock.utc_now():
        raise Stop(f"--since: {clock.stamp(time)} is in the future.")
    return max(time, clock.utc_now() - clock.LONGEST)


def read(file: str, most: int = MAX_FILE, shown: str | None = None) -> bytes:
    """`-` is the standard input. Messages call it `shown`."""
    shown = shown or file[-200:]
    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
            content = stream.read(most + 1)
    except OSError as error:
        near = ""
        if isinstance(error, FileNotFoundError):
            with suppress(OSError):
                near = suggestion(Path(file).name, os.listdir(Path(file).parent))
        raise Stop(f"{shown}: {error.strerror}.{near}") from None
    if len(content) > most:
        raise Stop(f"{shown} is over the limit of {most >> 20} MiB.")
    return content


def token(file: str | None) -> "Token":
    """Whatever was given may be the secret itself, so no message repeats it."""
    from ppaflow.launchpad.credentials import has_secret
    from ppaflow.launchpad.session import ANONYMOUS, Token

    if file and has_secret(file):
        raise Stop(TEXT_FOR_A_FILE)
    place = "--credentials" if file else "PPAFLOW_CREDENTIALS"
    text = read(file, shown=place).decode("utf-8-sig", "replace") if file else os.environ.get(place, "")
    if not file and os.path.isfile(text.strip()):
        raise Stop("PPAFLOW_CREDENTIALS takes the file's text. Its name goes after --credentials.")
    try:
        return Token.parse(text) if file or text.strip() else ANONYMOUS
    except Stall as invalid:
        raise Stop(f"{place}: {invalid.message}") from None


def manifest_metadata(own_name: str, namespace: str | None) -> str:
    # Quoted, because YAML reads `no` and `2024` as something else.
    text = f"metadata:\n  name: {json.dumps(name('--name', own_name))}"
    return f"{text}\n  namespace: {json.dumps(name('--namespace', namespace))}" if namespace else text
