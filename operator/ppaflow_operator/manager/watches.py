"""kopf, as a watcher only. Each handler hands the object to its subscription's inbox and returns None."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any, cast

import aiohttp
import kopf
from kopf._cogs.structs.references import Insights

from ppaflow.api.base import Json, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.names import MANAGED_BY_LABEL, NOT_DONE, SUBSCRIPTION_LABEL
from ppaflow.base.text import listing
from ppaflow.kube import JOBS
from ppaflow.kube.credentials import Credential
from ppaflow.rules.plan import STARTING
from ppaflow_operator.manager.dispatcher import Dispatcher
from ppaflow_operator.manager.tasks import Task

SELECTORS = {
    PPASubscription.resource: "",
    PackageUploadEvent.resource: NOT_DONE,
    StageRun.resource: NOT_DONE,
    JOBS: f"{MANAGED_BY_LABEL}=ppaflow,{SUBSCRIPTION_LABEL},{NOT_DONE}",
}
_THROUGH_KOPF = SELECTORS.keys() - {JOBS}
RUNS_FOR_PEOPLE = f"status.phase!={RunPhase.RUNNING},status.reason!={STARTING.reason}"
"""People create runs and approve waiting ones. The rest would only echo our own writes, at a cost."""
LOGIN_PAUSE = 0.5


class _NoDiffs(kopf.DiffBaseStorage):
    """kopf copies and compares each object for handlers of a kind that we do not have."""

    def build(self, **_: Any) -> Any:
        return None

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


async def _list_from_cache(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """kopf watches nothing until it has listed, and through etcd a long journal can take a minute to list."""
    if "limit" in request.url.query and "continue" not in request.url.query:
        request.url = request.url.update_query(resourceVersion="0")
    return await send(request)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.watching.chunk_size = 500
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.connect_timeout = 10
    settings.queueing.idle_timeout = 0.1
    settings.networking.error_backoffs = [0.5] * 4 + [1] * 20
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.process.ultimate_exiting_timeout = None
    for resource, selector in SELECTORS.items():
        if selector:
            settings.watching.label_selectors[resource.group, resource.plural] = selector
    settings.watching.field_selectors[StageRun.resource.group, StageRun.resource.plural] = RUNS_FOR_PEOPLE
    return settings


async def start_watches(dispatcher: Dispatcher, sessions: AsyncExitStack) -> list[Task]:
    """None of the tasks ends unless a watch has failed. The caller stops them, as kopf would stop our tasks too."""
    registry, insights = kopf.OperatorRegistry(), Insights()
    connection = dispatcher.services.kube.client
    credential: Credential | None = None

    @kopf.on.login(registry=registry, backoff=LOGIN_PAUSE)
    async def log_in_as_our_client(**_: Any) -> kopf.AiohttpSession:
        """kopf calls it again after a 401, and would do so without a pause for as long as that lasts."""
        nonlocal credential
        if credential:
            await asyncio.sleep(LOGIN_PAUSE)
        credential = await connection.credential(refused=credential)
        # kopf closes it only if its stop is quick.
        session = await sessions.enter_async_context(connection.session_for(credential, _list_from_cache))
        return kopf.AiohttpSession(server=connection.server, aiohttp_session=session)

    def follow(resource: Resource) -> None:
        @kopf.on.event(resource.group, resource.version, resource.plural, id=resource.plural, registry=registry)
        async def ring(event: Any, **_: Any) -> None:
            body: Json = event["object"]
            dispatcher.notice(resource, body, gone=event["type"] == "DELETED")

    for resource in _THROUGH_KOPF:
        follow(resource)
    namespaces = dispatcher.services.settings.watch_namespaces
    tasks = await kopf.spawn_tasks(
        settings=_settings(),
        registry=registry,
        insights=insights,
        standalone=True,
        # Left to itself, kopf looks up the user and the host, which fails under a UID that has no name.
        identity=cast(Any, "ppaflow"),
        clusterwide=not namespaces,
        namespaces=sorted(namespaces),
    )
    return [*tasks, asyncio.create_task(_fail_if_undiscovered(insights))]


async def _fail_if_undiscovered(insights: Insights) -> None:
    """kopf looks for the kinds once, and an API server that has just started may not list them yet."""
    await insights.ready_resources.wait()
    if absent := {each.plural for each in _THROUGH_KOPF} - {each.plural for each in insights.watched_resources}:
        raise LookupError(f"The API server does not list {listing(sorted(absent))}.")
    await asyncio.Event().wait()
