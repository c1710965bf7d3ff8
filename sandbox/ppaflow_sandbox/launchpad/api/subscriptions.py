"""The operations that give access to a private PPA's apt repository."""

from datetime import datetime

from yarl import URL

from ..access import require
from ..downloads import PRIVATE_APT
from ..errors import Refusal, Unauthorized
from ..world.archive import Archive
from ..world.subscriptions import Subscription
from .call import Call
from .operations import operation
from .paths import Person


@operation("POST", "newSubscription")
def new_subscription(
    call: Call,
    archive: Archive,
    subscriber: Person,
    date_expires: datetime | None = None,
    description: str | None = None,
) -> Subscription:
    require(call.caller.uploads and call.caller.views(archive), "newSubscription")
    if not archive.private:
        raise Refusal("Only private archives can have subscriptions.")
    if subscriber.name in archive.subscriptions:
        raise Refusal(f"{subscriber.name} already has a current subscription for '{archive.displayname}'.")
    return archive.subscribe(subscriber.name)


@operation("POST", "getArchiveSubscriptionURL", needs_write=False)
def subscription_url(call: Call, person: Person, archive: Archive) -> object:
    if person.name != call.caller.name:
        raise Unauthorized("Only the context user can call this method")
    if not (archive.private and person.name in archive.subscriptions):
        raise Unauthorized("This person does not have a valid subscription for the target archive")
    require(call.caller.lists(archive), "getAuthToken")
    url = URL(f"{call.tx.origin}{PRIVATE_APT}/{archive.owner}/{archive.name}/ubuntu", encoded=True)
    return str(url.with_user(person.name).with_password(archive.subscriptions[person.name].password))
