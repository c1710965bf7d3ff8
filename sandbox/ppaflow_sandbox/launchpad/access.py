"""Who is asking, and what Launchpad lets them see and do."""

from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import unquote
from urllib.request import parse_http_list, parse_keqv_list

from .errors import Unauthorized
from .world.archive import Archive, Dependency
from .world.hooks import Delivery, Webhook
from .world.packages import Build, Publication, Upload
from .world.subscriptions import OWNER, Subscription


class Role(StrEnum):
    OWNER = "owner"
    UPLOADER = "uploader"
    SUBSCRIBER = "subscriber"
    OUTSIDER = "outsider"
    EXPIRED = "expired"
    UNKNOWN = "unknown"


def person_with(role: Role) -> str:
    return OWNER if role is Role.OWNER else f"simulated-{role}"


@dataclass(frozen=True, slots=True)
class Caller:
    """A role holds for every archive. `write` and `private` are the token's access level."""

    role: Role = Role.OWNER
    write: bool = True
    private: bool = True

    @property
    def name(self) -> str:
        return person_with(self.role)

    @property
    def uploads(self) -> bool:
        return self.role in (Role.OWNER, Role.UPLOADER)

    def views(self, archive: Archive) -> bool:
        if archive.private:
            return self.private and self.uploads
        return archive.open or self.uploads

    def lists(self, archive: Archive) -> bool:
        return self.views(archive) or (archive.private and self.private and self.name in archive.subscriptions)

    def manages(self, archive: Archive) -> bool:
        return self.role is Role.OWNER and self.views(archive)

    def sees(self, entry: object) -> bool:
        match entry:
            case Publication():
                return self.lists(entry.archive)
            case Build():
                # Copying a private package to a public archive makes its builds public.
                return self.views(entry.archive) or (entry.archive.private and entry.release.public)
            case Upload() | Dependency():
                return self.views(entry.archive)
            case Subscription():
                return self.uploads or entry.subscriber == self.name
            case Webhook() | Delivery():
                return self.manages(entry.archive)
        return True


ANONYMOUS = Caller(Role.OUTSIDER, write=False, private=False)


def require(allowed: bool, what: str) -> None:
    if not allowed:
        raise Unauthorized(f"You do not have permission to access {what}.")


def identify(authorization: str | None, tokens: dict[str, Caller]) -> Caller:
    scheme, _, parameters = (authorization or "").partition(" ")
    if scheme != "OAuth":
        return ANONYMOUS
    try:
        fields = parse_keqv_list(parse_http_list(parameters))
    except (ValueError, IndexError) as error:
        raise Unauthorized("Unknown consumer (None).") from error
    if not fields.get("oauth_consumer_key"):
        raise Unauthorized("Unknown consumer (None).")
    token = unquote(fields.get("oauth_token", ""))
    if not token:
        return ANONYMOUS
    caller = tokens.get(token, Caller())
    # Launchpad repeats the token in these answers, so a client must not show them as they are.
    if caller.role is Role.UNKNOWN:
        raise Unauthorized(f"Unknown access token ({token}).")
    if caller.role is Role.EXPIRED:
        raise Unauthorized(f"Expired token ({token}).")
    if fields.get("oauth_signature_method") != "PLAINTEXT" or "oauth_signature" not in fields:
        raise Unauthorized("Invalid signature.")
    return caller
