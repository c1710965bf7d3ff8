"""Says what the cluster lacks for storing deliveries, before the first one is refused."""

import asyncio

import structlog

from ppaflow.base.errors import Problem
from ppaflow.base.text import listing
from ppaflow.kube import ACCESS_REVIEWS, Kube, NotFound
from ppaflow_receiver.journal import EVENTS
from ppaflow_receiver.table import RouteTable

RECHECK_SECONDS = 15
# get tells a repeated delivery from another one with the same ID.
VERBS = ("create", "get")
_NAME = f"{EVENTS.plural}.{EVENTS.group}"

log = structlog.get_logger()


async def report_what_is_missing(kube: Kube, table: RouteTable) -> None:
    while True:
        table.changed.clear()
        namespaces = table.namespaces()
        try:
            missing = [*await _missing_crd(kube), *await _missing_rights(kube, namespaces)]
        except Problem:
            # The route table reports an API server that does not answer.
            await asyncio.sleep(RECHECK_SECONDS)
            continue
        for message in missing:
            log.error("Deliveries cannot be stored", message=message)
        if missing:
            await asyncio.sleep(RECHECK_SECONDS)
            continue
        while table.namespaces() <= namespaces:
            await table.changed.wait()
            table.changed.clear()


async def _missing_crd(kube: Kube) -> list[str]:
    try:
        served = (await kube.request("GET", f"/apis/{EVENTS.api_version}"))["resources"]
    except NotFound:
        served = []
    if any(each["name"] == EVENTS.plural for each in served):
        return []
    return [f"The CRD {_NAME} ({EVENTS.version}) is not installed: apply ppaflow's CRDs."]


async def _missing_rights(kube: Kube, namespaces: set[str]) -> list[str]:
    missing = []
    for verb in VERBS:
        if not namespaces or await _may(kube, verb, ""):
            continue
        if denied := [namespace for namespace in sorted(namespaces) if not await _may(kube, verb, namespace)]:
            missing.append(f"The receiver needs {verb} on {_NAME} in {listing(denied)}.")
    return missing


async def _may(kube: Kube, verb: str, namespace: str) -> bool:
    attributes = {"group": EVENTS.group, "resource": EVENTS.plural, "verb": verb, "namespace": namespace}
    review = await kube.create(ACCESS_REVIEWS, None, {"spec": {"resourceAttributes": attributes}})
    return bool(review["status"]["allowed"])
