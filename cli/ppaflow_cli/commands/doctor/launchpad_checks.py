"""The checks of `ppaflow doctor` that ask Launchpad."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.routes import webhook_path
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.launchpad.publication import NO_SUBSCRIPTION
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, Denied
from ppaflow.launchpad.webhooks import Delivery, Hook, Webhooks
from ppaflow.model.archive import Archive
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.pipeline import Pipeline
from ppaflow_cli import launchpad
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.commands.doctor.cluster_checks import Check
from ppaflow_cli.output import ago, count, span
from ppaflow_cli.running import Stop
from ppaflow_operator.webhook.url import is_retried_briefly

PING_POLL_SECONDS = 0.5
_REMEDIES = {
    "401": "The webhook's secret differs from the Secret's: set it again in Launchpad.",
    "403": "Something before the receiver refuses Launchpad: check the ingress's allow list.",
    "404": "The URL reaches no route: check its path, the ingress and the Route check.",
    "422": "The receiver takes it for another PPA's, or does not know its type.",
    "502": "The ingress does not reach the receiver.",
    "503": "The receiver is not ready, or cannot write to the cluster.",
}


async def archive_checks(followed: Followed, reader: Reader, ping: timedelta | None) -> AsyncIterator[Check]:
    try:
        info = await launchpad.check_archive(reader)
        pipeline = compile_pipeline(followed.spec, await reader.client.series())
    except (Stall, Stop) as problem:
        yield Check("Launchpad", "FAIL", problem.message)
        return
    if not info.publishes:
        yield Check("Launchpad", "FAIL", "Publishing is switched off in the PPA's settings, so nothing gets Published.")
    elif not info.has_signing_key:
        yield Check("Launchpad", "warn", "The PPA has no signing key yet. Launchpad makes one after the first upload.")
    elif info.private and (await reader.repository(reader.info)).is_locked:
        yield Check("Launchpad", "FAIL", f"Nothing gets Published. {NO_SUBSCRIPTION}")
    else:
        yield Check("Launchpad", "ok", f"{reader.archive} is {'private' if info.private else 'public'}, and publishes.")
    stages = followed.spec.stages
    others = [each for stage in stages if stage.promote for each in stage.promote.route(pipeline.archive)]
    others += [
        Archive.parse(each.install.upgrade_from) for each in stages if each.install and each.install.upgrade_from
    ]
    for archive in dict.fromkeys(each for each in others if each != reader.archive):
        yield await _other_archive(Reader(reader.client, archive, reader.token))
    if followed.spec.webhook:
        async for check in _webhook_checks(followed, reader, pipeline, ping):
            yield check


async def _other_archive(reader: Reader) -> Check:
    """One that a stage promotes from or to, or upgrades from."""
    try:
        info = await launchpad.check_archive(reader)
    except (Stall, Stop) as problem:
        return Check("Launchpad", "FAIL", f"A stage names {reader.archive}. {problem.message}")
    if not info.publishes:
        return Check("Launchpad", "FAIL", f"Publishing is switched off in {reader.archive}, which a stage needs.")
    if info.private and (await reader.repository(reader.info)).is_locked:
        return Check("Launchpad", "FAIL", f"The index of {reader.archive} cannot be read. {NO_SUBSCRIPTION}")
    return Check("Launchpad", "ok", f"{reader.archive} is {'private' if info.private else 'public'}, and publishes.")


async def _webhook_checks(
    followed: Followed, reader: Reader, pipeline: Pipeline, ping: timedelta | None
) -> AsyncIterator[Check]:
    webhooks, path = Webhooks(reader), webhook_path(followed.namespace, followed.name)
    try:
        hooks = None if reader.token is ANONYMOUS else await webhooks.all()
    except Denied:
        hooks = None
    if hooks is None:
        yield Check(
            "Webhook", "skip", "Launchpad shows it only to the PPA's owner. Give such a token with --credentials."
        )
        return
    ours = sorted((hook for hook in hooks if hook.url.rstrip("/").endswith(path)), key=lambda hook: not hook.active)
    yield _registration(ours, path, pipeline)
    if not ours or not ours[0].active:
        return
    yield await _ping(followed, webhooks, ours[0], ping) if ping is not None else Check("Ping", "skip", "--no-ping.")
    deliveries = await webhooks.deliveries(ours[0].id).first_page()
    yield _recent([each for each in deliveries if each.event_type != "ping"])


def _registration(hooks: Sequence[Hook], path: str, pipeline: Pipeline) -> Check:
    if not hooks:
        return Check("Webhook", "FAIL", f"None has a URL that ends in {path}. Add one, or set webhook.managed: true.")
    hook = hooks[0]
    if not hook.active:
        return Check("Webhook", "FAIL", f"Webhook {hook.id} is not active. Tick Active on its page in Launchpad.")
    if lacking := hook.lacks(pipeline.event_types):
        return Check("Webhook", "FAIL", f"Webhook {hook.id} does not send {listing(lacking)}. Tick them on its page.")
    if is_retried_briefly(hook.url):
        message = "Launchpad retries its URL for only five minutes. Use a public name with no port or user."
        return Check("Webhook", "warn", message)
    if len(hooks) > 1:
        return Check("Webhook", "warn", f"{len(hooks)} webhooks end in {path}. Webhook {hook.id} is checked.")
    return Check("Webhook", "ok", f"Webhook {hook.id} is active, and sends what the stages need.")


async def _ping(followed: Followed, webhooks: Webhooks, hook: Hook, patience: timedelta) -> Check:
    sent, deadline = await webhooks.ping(hook.id), time.monotonic() + patience.total_seconds()
    while True:
        await asyncio.sleep(PING_POLL_SECONDS)
        delivery = await webhooks.delivery(hook.id, sent)
        if await followed.kube.get(PackageUploadEvent.resource, followed.namespace, str(sent)):
            return Check("Ping", "ok", f"Delivery {sent} was sent, verified and stored.")
        if delivery and delivery.successful:
            return Check(
                "Ping", "FAIL", f"Delivery {sent} was accepted, but not by this cluster. Check the URL's host."
            )
        if delivery and delivery.error:
            return Check("Ping", "FAIL", _explained(delivery.error))
        if time.monotonic() >= deadline:
            return Check("Ping", "warn", f"Launchpad has not sent it within {span(patience.total_seconds())}.")


def _recent(deliveries: Sequence[Delivery]) -> Check:
    tried = [each for each in deliveries if each.successful is not None]
    if not tried:
        return Check("Deliveries", "ok", "Launchpad has had nothing to send.")
    if not (errors := Counter(each.error or "Unknown error" for each in tried if not each.successful)):
        return Check("Deliveries", "ok", f"The last {count(len(tried), 'delivery', 'deliveries')} arrived.")
    message = f"{errors.total()} of the last {len(tried)} failed. {_explained(errors.most_common(1)[0][0])}"
    if tried[0].successful:
        return Check("Deliveries", "warn", f"{message} The latest, {ago(tried[0].created_at)}, arrived.")
    return Check("Deliveries", "warn", f"{message} Sweeps make up for them, later.")


def _explained(error: str) -> str:
    if error.startswith("Connection error"):
        # Its detail may quote the URL, password included.
        return "Launchpad cannot connect: check the URL's DNS name, certificate and ingress."
    return f"{error}. {_REMEDIES.get(error[-3:], '')}".strip()
