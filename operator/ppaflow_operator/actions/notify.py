"""`notify`: at least once, and always with the same Idempotency-Key. Neither the URL nor the answer is recorded."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

import orjson
from multidict import CIMultiDict
from yarl import URL

from ppaflow.api.run import RunPhase
from ppaflow.api.stage import NotifyAction
from ppaflow.api.subscription import PPASubscription
from ppaflow.clock import stamp
from ppaflow.errors import Stall
from ppaflow.kube import Kube
from ppaflow.rules.facts import Hold
from ppaflow.rules.pipeline import Step
from ppaflow.secrets import as_text, read_secret, read_value
from ppaflow_operator.actions.address_guard import AddressRefused
from ppaflow_operator.actions.messages import cloud_event, slack
from ppaflow_operator.actions.posting import Answer, post
from ppaflow_operator.actions.protocol import Start, Task
from ppaflow_operator.outbox import Place
from ppaflow_operator.services import Services

is_slow = True

PATIENCE = timedelta(days=1)
FRESH = timedelta(minutes=1)
"""For how long after Launchpad confirmed its trigger a notification may go out."""
LONGEST_PAUSE = 600
"""Seconds between a run's attempts."""
LONGEST_REST = 30
"""Seconds for which a failure holds up a destination. The fault may be in that one message."""
_OUR_HEADERS = ("content-length", "transfer-encoding", "idempotency-key")


async def check(services: Services, subscription: PPASubscription, step: Step, changed: bool) -> None:
    if step.stage.notify and step.selector.live:
        await _target(services.kube, subscription.namespace, step.stage.notify)


async def _target(kube: Kube, namespace: str, notify: NotifyAction) -> tuple[URL, CIMultiDict[str]]:
    ref = notify.url_secret_ref
    if not (url := _parse(await read_value(kube, namespace, ref))):
        raise Stall("InvalidURL", f"The key {ref.key} of the Secret {ref.name} is not an http or https URL.")
    headers: CIMultiDict[str] = CIMultiDict()
    if secret := notify.headers_secret_ref:
        for key, value in (await read_secret(kube, namespace, secret)).items():
            headers[key] = as_text(value, secret.name, key)
            if fault := _header_fault(key, headers[key], url):
                raise Stall("InvalidHeader", f"The key {key} of the Secret {secret.name} {fault}.")
    return url, headers


def _parse(text: str) -> URL | None:
    try:
        # Encoding it afresh would turn %2F into a slash, and so break a signed URL.
        url = URL(text, encoded=text.isascii())
        is_usable = url.scheme in ("http", "https") and url.host and url.port
    except ValueError:
        return None
    return url if is_usable and text.isprintable() and " " not in text else None


def _header_fault(name: str, value: str, url: URL) -> str | None:
    if not value.isprintable():
        return "has a control character"
    if name.lower() in _OUR_HEADERS:
        return "names a header that ppaflow sets itself"
    if name.lower() == "authorization" and (url.user or url.password):
        return "cannot be used with a URL that has a user name or a password"
    return None


async def start(task: Task, start: Start) -> None:
    if not (notify := start.step.stage.notify):
        return None
    try:
        url, headers = await _target(task.services.kube, task.run.namespace, notify)
    except Stall as stall:
        return await task.try_again(timedelta(seconds=30), stall.reason, stall.message)
    # A URL that many share tells them apart by their headers.
    destination = (url, frozenset(headers.items()))
    is_slack, key = notify.format == "Slack", start.context["idempotencyKey"]
    headers.setdefault("Content-Type", "application/json" if is_slack else "application/cloudevents+json")
    headers["Idempotency-Key"] = key
    body = orjson.dumps(slack(start.context) if is_slack else cloud_event(start.context))
    deadline, fresh_until = start.status.deadline or task.now + PATIENCE, task.now + FRESH
    with task.services.outbox.join(destination, start.status.queued_at or task.now, key) as place:
        if not await _wait_for_turn(task, place, deadline):
            return await _give_up(task, "The URL was busy or failing, and its turn did not come.")
        if hold := await task.brake():
            return await _hold(task, hold, start.status.attempts)
        if task.now >= fresh_until:
            # It is still Waiting, so the plan asks Launchpad and starts it again.
            return place.queue.rest(0, keep_for=place)
        attempts = (start.status.attempts or 0) + 1
        await task.begin(start, "Sending", "The notification is being sent.", attempts=attempts, deadline=deadline)
        try:
            return await _send(task, place, partial(post, task.services.settings, url, headers, body), fresh_until)
        except AddressRefused as refused:
            return await task.finish(RunPhase.FAILED, "AddressRefused", str(refused))


async def _wait_for_turn(task: Task, place: Place, deadline: datetime) -> bool:
    """A short wait costs no write, and a long one a single write."""
    if not await place.wait(1) and task.run.status.reason not in ("Retrying", "RateLimited"):
        await task.note("Queued", "It waits for its turn at the URL.", deadline=deadline)
    return await place.wait(max(deadline - task.now, FRESH).total_seconds())


async def _send(task: Task, place: Place, send: Callable[[], Awaitable[Answer]], fresh_until: datetime) -> None:
    refusals, earlier_attempts = 0, (task.run.status.attempts or 1) - 1 or None
    while (answer := await send()).status == 429:
        # A server that keeps refusing is asked less and less often, however short a wait it names.
        pause = max(answer.retry_after or 2**refusals, 2**refusals / 8)
        refusals += 1
        if task.now + timedelta(seconds=pause) >= fresh_until:
            place.queue.rest(pause, keep_for=place)
            return await _again(task, "RateLimited", answer.cause, pause, attempts=earlier_attempts)
        place.queue.rest(pause)
        await asyncio.sleep(pause)
        if hold := await task.brake():
            return await _hold(task, hold, earlier_attempts)
    status = answer.status
    if status is None or status in (408, 425) or status >= 500:
        pause = _pause(task)
        place.queue.rest(max(min(pause, LONGEST_REST), answer.retry_after))
        return await _again(task, "Retrying", answer.cause, max(pause, answer.retry_after))
    if 200 <= status < 300:
        return await task.finish(RunPhase.SUCCEEDED, "Sent", answer.cause)
    redirect = " Redirects are not followed." if status < 400 else ""
    return await task.finish(RunPhase.FAILED, "NotifyRefused", answer.cause + redirect)


async def _hold(task: Task, hold: Hold, attempts: int | None) -> None:
    """After an attempt that was not plainly refused, the message may have arrived, so the run counts as started."""
    if attempts:
        return await task.try_again(timedelta(seconds=1), hold.reason, hold.message, attempts=attempts)
    task.planned = (task.planned or task.run.status).but(attempts=None)
    return await task.hand_back(hold)


async def resolve(task: Task) -> None:
    await _again(task, "Retrying", "Whether it arrived is not known.", _pause(task))


def _pause(task: Task) -> float:
    return min(2.0 ** min(task.run.status.attempts or 1, 20), LONGEST_PAUSE) * random.uniform(0.5, 1)


async def _again(task: Task, reason: str, cause: str, pause: float, **fields: object) -> None:
    deadline = task.run.status.deadline or task.now + PATIENCE
    if task.now >= deadline:
        return await _give_up(task, cause)
    message = f"{cause} It is tried again until {stamp(deadline)}."
    return await task.try_again(timedelta(seconds=pause), reason, message, deadline=deadline, **fields)


async def _give_up(task: Task, cause: str) -> None:
    await task.finish(RunPhase.FAILED, "NotifyFailed", f"{cause} A day has passed, so it is not tried again.")
