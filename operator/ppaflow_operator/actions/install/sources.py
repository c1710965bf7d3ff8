"""The PPAs that apt is told of, each with its signing key, and the Secret that holds the private ones' passwords."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from yarl import URL

from ppaflow.api.reasons import Reason
from ppaflow.api.subscription import PPASubscription
from ppaflow.apt.errors import Unreadable
from ppaflow.base.errors import Retry, Stall
from ppaflow.base.names import MANAGED_BY_LABEL, SUBSCRIPTION_LABEL, object_name
from ppaflow.kube import SECRETS, Conflict
from ppaflow.launchpad.apt import NoIndex
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.repository import Repository
from ppaflow.model.archive import Archive
from ppaflow_operator.actions.protocol import Attempt

AUTH_FILE = "auth.conf"


class Source(NamedTuple):
    archive: Archive
    repository: Repository
    key: str


async def sources_of(attempt: Attempt, archive: Archive, series: str) -> list[Source]:
    """The PPA, then those that it depends on. None at all if it has never published for this series."""
    reader = attempt.access.reader(archive, may_share=True)
    if not (own := await _source(reader, series)):
        return []
    found: list[Source | None] = [own]
    for other in await reader.dependencies():
        # It may be needed only to build. If not, apt names what is missing.
        with suppress(Stall):
            found.append(await _source(attempt.access.reader(other, may_share=True), series))
    return list(filter(None, found))


async def _source(reader: Reader, series: str) -> Source | None:
    archive, info = reader.archive, await reader.remembered_info()
    repository = await reader.repository(reader.remembered_info)
    if repository.is_locked:
        message = f"{archive} is private, and the token's user has no subscription to it, which apt needs."
        raise Stall(Reason.INDEX_UNREADABLE, f'{message} The owner gives one under "Manage access" on the PPA\'s page.')
    try:
        await reader.client.apt.suite(archive, series, repository)
    except NoIndex:
        return None
    except Unreadable as error:
        if error.status in (401, 403):
            reader.note_repository(works=False)
        raise Retry(error.reason, f"{archive}: {error.message}") from None
    reader.note_repository(works=True)
    return Source(archive, repository, await reader.signing_key(info))


def auth_conf(sources: Sequence[Source]) -> str:
    lines = []
    for url in dict.fromkeys(URL(each.repository.secret_url) for each in sources if each.repository.secret_url):
        # With no scheme apt takes https alone, and before 2.1 it understands none.
        machine = str(url.with_user(None)).removeprefix("https://")
        lines.append(f"machine {machine} login {url.user} password {url.password}\n")
    return "".join(lines)


async def store_passwords(attempt: Attempt, text: str) -> str:
    """Returns the Secret's name. Runs with the same passwords share one, which goes with the subscription."""
    kube, namespace, name = attempt.services.kube, attempt.run.namespace, attempt.run.spec.subscription
    if not (subscription := await kube.get(PPASubscription.resource, namespace, name)):
        raise Retry("SubscriptionGone", "The subscription has been deleted.")
    resource, uid = PPASubscription.resource, subscription["metadata"]["uid"]
    secret = object_name(f"ppaflow-apt-{name}", uid, text)
    metadata = {
        "name": secret,
        "labels": {MANAGED_BY_LABEL: "ppaflow", SUBSCRIPTION_LABEL: name},
        "ownerReferences": [{"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": uid}],
    }
    data = {AUTH_FILE: base64.b64encode(text.encode()).decode()}
    with suppress(Conflict):
        await kube.create(SECRETS, namespace, {"metadata": metadata, "immutable": True, "data": data})
    return secret
