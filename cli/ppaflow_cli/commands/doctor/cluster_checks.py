"""The checks of `ppaflow doctor` that ask the cluster."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from ppaflow.api.crds import KINDS
from ppaflow.api.event import EventPhase
from ppaflow.api.fields import SecretKeyRef
from ppaflow.api.reasons import Reason
from ppaflow.api.routes import ROUTES_SECRET, Route, route_key, webhook_path
from ppaflow.api.run import RunPhase
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import parse_duration, utc_now
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.kube import LEASES, SECRETS, Kube, NotFound, Refused
from ppaflow.kube.secrets import read_secret, read_value
from ppaflow.launchpad.session import Token
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.output import ago, count

LEASE_PREFIX = "ppaflow-operator"
LEEWAY = timedelta(minutes=1)
"""For clocks that disagree, and work that is under way."""
BUDGET_WAIT = timedelta(hours=1)
"""How late a sweep may be before it counts as a fault. Only the operator knows how long its turns take."""
BURST = timedelta(minutes=5)
"""In a burst, stages start first, and events are marked as processed afterwards."""


class Check(NamedTuple):
    name: str
    result: Literal["ok", "warn", "FAIL", "skip"]
    message: str


def _not_allowed(name: str, what: str) -> Check:
    return Check(name, "skip", f"You may not read {what}.")


async def crds(kube: Kube) -> Check:
    try:
        served = await kube.request("GET", f"/apis/{PPASubscription.resource.api_version}")
    except NotFound:
        served = {"resources": []}
    if absent := {kind.resource.plural for kind in KINDS} - {each["name"] for each in served["resources"]}:
        return Check("CRDs", "FAIL", f"The cluster lacks {listing(sorted(absent))}. Install the chart or deploy/crds/.")
    return Check("CRDs", "ok", "All four are installed.")


async def operator(kube: Kube, home: str) -> Check:
    try:
        leases = await kube.list(LEASES, home)
    except Refused:
        return _not_allowed("Operator", f"the Leases in {home}")
    ours = [each["spec"] for each in leases if each["metadata"]["name"].startswith(LEASE_PREFIX)]
    if not ours:
        return Check("Operator", "FAIL", f"None has run in namespace {home}. Install it, or give --system-namespace.")
    renewals = [(datetime.fromisoformat(each["renewTime"]), each.get("holderIdentity")) for each in ours]
    if active := [holder for time, holder in renewals if holder and utc_now() - time < LEEWAY]:
        return Check("Operator", "ok", f"{listing(active)} holds the Lease.")
    last = ago(max(time for time, _ in renewals))
    return Check("Operator", "FAIL", f"It was last active {last}. See: kubectl logs -n {home} deploy/ppaflow-operator")


def subscription(followed: Followed) -> Iterator[Check]:
    spec = followed.spec
    if not followed.condition("Ready"):
        yield Check("Ready", "FAIL", f"{followed.unready} Does the operator run, and watch {followed.namespace}?")
    elif followed.unready:
        yield Check("Ready", "FAIL", followed.unready)
    else:
        yield _last_sweep(followed)
    for name in ("LaunchpadReachable", "WebhookHealthy"):
        if (condition := followed.condition(name)) and condition.status == "False":
            yield Check("Status", "warn", f"The operator reports {condition.reason}: {condition.message}")
    if spec.suspend:
        yield Check("Mode", "warn", "It is suspended, so nothing starts. Set suspend: false.")
    elif not spec.stages:
        yield Check("Mode", "warn", "It has no stages.")
    elif spec.mode != "Live":
        others = "Stages" if spec.mode == "Shadow" else "Stages other than notify"
        yield Check("Mode", "warn", f"{spec.mode}. {others} are only recorded, unless they have their own mode.")
    else:
        yield Check("Mode", "ok", "Live.")


def _last_sweep(followed: Followed) -> Check:
    swept, interval = followed.subscription.status.last_sweep_time, followed.spec.sweep_interval
    if not swept or (overdue := utc_now() - swept - 2 * parse_duration(interval)) <= LEEWAY:
        return Check("Ready", "ok", f"The last sweep was {ago(swept)}.")
    late = f"The last sweep was {ago(swept)}, but one is due every {interval}."
    if (reachable := followed.condition("LaunchpadReachable")) and reachable.status == "False":
        return Check("Ready", "FAIL", f"{late} The operator cannot read Launchpad.")
    remedy = "If the operator runs, sweeps wait for its budget: lengthen sweepInterval, or raise launchpad.budget."
    return Check("Ready", "FAIL" if overdue > BUDGET_WAIT else "warn", f"{late} {remedy}")


async def secrets(followed: Followed) -> list[Check]:
    kube, namespace, spec = followed.kube, followed.namespace, followed.spec
    notifies = [stage.notify for stage in spec.stages if stage.notify]
    values = [
        followed.subscription.webhook_secret_ref,
        spec.credentials_secret_ref,
        *(n.url_secret_ref for n in notifies),
    ]
    refs = list(dict.fromkeys(filter(None, [*values, *(each.headers_secret_ref for each in notifies)])))
    failures = []
    for ref in refs:
        try:
            if not isinstance(ref, SecretKeyRef):
                await read_secret(kube, namespace, ref)
                continue
            value = await read_value(kube, namespace, ref)
            if ref == spec.credentials_secret_ref:
                Token.parse(value)
        except Refused:
            return [_not_allowed("Secrets", f"the Secrets in {namespace}")]
        except Stall as stall:
            named = stall.message if ref.name in stall.message else f"Secret {ref.name}: {stall.message}"
            failures.append(Check("Secrets", "FAIL", named))
    return failures or [Check("Secrets", "ok", f"Read {listing(r.name for r in refs)}." if refs else "It needs none.")]


async def route(followed: Followed, home: str) -> Check:
    if not (ref := followed.subscription.webhook_secret_ref):
        return Check("Route", "skip", "It has no webhook, and works by polling.")
    try:
        table = await followed.kube.get(SECRETS, home, ROUTES_SECRET) or {}
        stored = (table.get("data") or {}).get(route_key(followed.namespace, followed.name))
        if not stored:
            message = f"{home}/{ROUTES_SECRET} lacks it, so the receiver refuses its deliveries. Fix what is above."
            return Check("Route", "FAIL", message)
        if Route.decode(stored).secret != await read_value(followed.kube, followed.namespace, ref):
            return Check("Route", "warn", f"The receiver does not have the new value of Secret {ref.name} yet.")
    except Refused:
        return _not_allowed("Route", f"{home}/{ROUTES_SECRET} and {ref.name}")
    except Stall:
        return Check("Route", "warn", "The receiver still uses the last secret that could be read.")
    return Check("Route", "ok", webhook_path(followed.namespace, followed.name))


async def promotions(followed: Followed) -> Check:
    """What the operator can reach is not what this machine can, so its runs are asked."""
    waiting = await followed.runs(f"status.phase={RunPhase.WAITING}")
    if unknown := [run for run in waiting if run.status.reason == Reason.INDEX_UNREADABLE]:
        remedy = "The operator must reach the PPAs' indexes, and Ubuntu's or PPAFLOW_UBUNTU_URL."
        return Check("Promotions", "FAIL", f"{unknown[0].name} waits. {unknown[0].status.message} {remedy}")
    if held := [run for run in waiting if run.status.reason == Reason.UNINSTALLABLE]:
        first = f"{held[0].name}: {held[0].status.message}"
        return Check("Promotions", "warn", f"{count(len(held), 'run')} held as Uninstallable. {first}")
    return Check("Promotions", "ok", "None is held by its dependencies.")


async def journal(followed: Followed) -> Check:
    waiting = await followed.events(f"status.phase={EventPhase.RECEIVED}")
    oldest = min((each.spec.received_at for each in waiting), default=utc_now())
    if utc_now() - oldest > BURST:
        return Check("Journal", "FAIL", f"A delivery from {ago(oldest)} is unprocessed. Check the operator's log.")
    if last := followed.subscription.status.last_delivery_time:
        return Check("Journal", "ok", f"The last delivery arrived {ago(last)}.")
    return Check(
        "Journal", "ok" if waiting else "warn", f"No delivery has {'been processed' if waiting else 'arrived'} yet."
    )
