"""A launchpadlib credentials file, as people copy, paste and encode it."""

import base64
import configparser
import re
from contextlib import suppress
from typing import Any

from ppaflow.base.errors import Stall

LONGEST = 4 << 10
"""A real one has about 200 characters, and configparser is quadratic in a line's length."""
_WANTED = "a launchpadlib credentials file. `ppaflow login` makes one."
_SETTING = re.compile(r"""(?:consumer|access)_\w+\s*[=:]\s*(?P<value>.*)""", re.IGNORECASE)
_QUOTED = re.compile(r"""(["'])(.*?)\1\s*(?:[#;].*)?""")
_COMMENT = re.compile(r"(?:^|\s)[#;].*")


def decoded(text: str) -> str:
    """Base64 is how a CI's secrets and `kubectl get secret` often hold the file."""
    with suppress(ValueError):
        return base64.b64decode("".join(text.split()).strip("\ufeff"), validate=True).decode()
    return text


def has_secret(text: str) -> bool:
    return bool(re.search(r"access_(secret|token)\s*([=:]|$)", decoded(text[:LONGEST])))


def parse_credentials(text: str) -> Any:
    """launchpadlib's Credentials. No message repeats any of the text."""
    # launchpadlib is slow to import, and most commands have no token.
    from launchpadlib.credentials import Credentials
    from lazr.restfulclient.errors import CredentialsFileError

    if len(text) > LONGEST:
        raise _invalid(f"It is over {LONGEST >> 10} KiB, so it is not {_WANTED}")
    lines = [_unadorned(line.strip("\ufeff \t")) for line in decoded(text).strip().splitlines()]
    try:
        credentials = Credentials.from_string("\n".join(lines))
    except (configparser.Error, CredentialsFileError) as error:
        if len(lines) == 1 and has_secret(text):
            raise _invalid("Its line breaks are lost. Quote the variable, or give it as base64.") from None
        if isinstance(error, configparser.NoOptionError):
            raise _invalid(f"It has no {error.option}, so it is not {_WANTED}") from None
        raise _invalid(f"It is not {_WANTED}") from None
    token = credentials.access_token
    values = {"consumer_key": credentials.consumer.key, "access_token": token.key, "access_secret": token.secret}
    if empty := [name for name, value in values.items() if not value]:
        raise _invalid(f"Its {empty[0]} is empty.")
    return credentials


def _unadorned(line: str) -> str:
    """configparser would keep quotes, and a comment after the value, as a part of it."""
    if not (setting := _SETTING.fullmatch(line)):
        return line
    quoted = _QUOTED.fullmatch(setting["value"])
    return line[: setting.start("value")] + (quoted[2] if quoted else _COMMENT.sub("", setting["value"]))


def _invalid(cause: str) -> Stall:
    return Stall("CredentialsInvalid", cause)
