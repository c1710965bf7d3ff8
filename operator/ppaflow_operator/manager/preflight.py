"""Checks at start-up. Without them a missing CRD would be one warning from kopf, and then silence."""

from collections.abc import Iterator

from ppaflow.api.base import Json, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease
from ppaflow.api.routes import ROUTES_SECRET
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.kube import ACCESS_REVIEWS, CONFIG_MAPS, JOBS, KUBE_EVENTS, LEASES, PODS, SECRETS, Kube, NotFound
from ppaflow_operator.services import in_parallel
from ppaflow_operator.settings import OperatorSettings

_RECORDS = (PackageUploadEvent.resource, PackageRelease.resource, StageRun.resource)
_WHERE_WATCHED = {
    PPASubscription.resource: "get list watch patch",
    **dict.fromkeys((*_RECORDS, JOBS), "get list watch create patch delete"),
    CONFIG_MAPS: "get list create patch delete",
    SECRETS: "get create",
    PODS: "list",
    KUBE_EVENTS: "create list",
}


def _rights(settings: OperatorSettings) -> Iterator[Json]:
    def each(resource: Resource, verbs: str, namespace: str | None, **more: str) -> Iterator[Json]:
        for verb in verbs.split():
            yield {"group": resource.group, "resource": resource.plural, "verb": verb, "namespace": namespace, **more}

    yield from each(LEASES, "get create patch", settings.namespace)
    yield from each(SECRETS, "create", settings.namespace)
    yield from each(SECRETS, "get patch", settings.namespace, name=ROUTES_SECRET)
    for namespace in settings.scopes:
        yield from each(PPASubscription.resource, "patch", namespace, subresource="status")
        for resource, verbs in _WHERE_WATCHED.items():
            yield from each(resource, verbs, namespace)


async def check(kube: Kube, settings: OperatorSettings) -> None:
    try:
        served = await kube.request("GET", f"/apis/{PPASubscription.resource.api_version}")
    except NotFound:
        served = {"resources": []}
    plurals = {each["name"] for each in served["resources"]}
    if absent := [f"{r.plural}.{r.group}" for r in (PPASubscription.resource, *_RECORDS) if r.plural not in plurals]:
        raise Stall("MissingCRDs", f"The cluster lacks the CRDs {listing(absent)}. Apply deploy/crds/.")

    async def lacking(right: Json) -> str | None:
        review = await kube.create(ACCESS_REVIEWS, None, {"spec": {"resourceAttributes": right}})
        what = "/".join(right[part] for part in ("resource", "subresource", "name") if part in right)
        return (
            None
            if review["status"]["allowed"]
            else f"{right['verb']} {what} in {right['namespace'] or 'all namespaces'}"
        )

    if missing := sorted(filter(None, await in_parallel(map(lacking, _rights(settings))))):
        raise Stall("MissingRights", f"The operator's account may not: {listing(missing, 60)}.")
