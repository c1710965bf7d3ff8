"""`notify`: at least once, and always with the same Idempotency-Key. Neither the URL nor the answer is recorded."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

from multidict import CIMultiDict
from yarl import URL

from ppaflow.api.notify import NotifyAction
from ppaflow.api.run import RunPhase
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.backoff import backoff
from ppaflow.base.clock import stamp
from ppaflow.base.errors import Stall
from ppaflow.kube import Kube
from ppaflow.kube.secrets import as_text, read_secret, read_value
from ppaflow.rules.facts import Hold
from ppaflow.rules.pipeline import Step
from ppaflow_operator.actions.notify.address_guard import AddressRefused
from ppaflow_operator.actions.notify.bodies import body_of
from ppaflow_operator.actions.notify.destination import with_changes
from ppaflow_operator.actions.notify.posting import Answer, post
from ppaflow_operator.actions.protocol import Attempt, Start
from ppaflow_operator.outbox import Place
from ppaflow_operator.services import Services

is_slow = True

PATIENCE = timedelta(days=1)
FRESH = timedelta(minutes=1)
"""For how long after Launchpad confirmed its trigger a notification may go out."""
LONGEST_PAUSE = 600
"""Seconds between a run's attempts."""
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


async def start(attempt: Attempt, start: Start) -> None:
    if not (notify := start.step.stage.notify):
        return None
    try:
        url, headers = await _target(attempt.services.kube, attempt.run.namespace, notify)
    except Stall as stall:
        return await attempt.try_again(timedelta(seconds=30), stall.reason, stall.message)
    # A URL that many share tells them apart by their headers.
    destination = (url, frozenset(headers.items()))
    deadline, fresh_until = start.status.deadline or attempt.now + PATIENCE, attempt.now + FRESH
    content_type, body = body_of(notify, await with_changes(attempt.access, start.context))
    headers.setdefault("Content-Type", content_type)
    key = headers["Idempotency-Key"] = start.context["idempotencyKey"]
    with attempt.services.outbox.join(destination, start.status.queued_at or attempt.now, key) as place:
        if not await _wait_for_turn(attempt, place, deadline):
            return await _give_up(attempt, "The URL was busy or failing, and its turn did not come.")
        if hold := await attempt.brake():
            return await _hold(attempt, hold, start.status.attempts)
        if attempt.now >= fresh_until:
            # It is still Waiting, so the plan asks Launchpad and starts it again.
            return place.queue.rest(0, keep_for=place)
        attempts = (start.status.attempts or 0) + 1
        await attempt.begin(start, "Sending", "The notification is being sent.", attempts=attempts, deadline=deadline)
        try:
            return await _send(
                attempt, place, partial(post, attempt.services.settings, url, headers, body), fresh_until
            )
        except AddressRefused as refused:
            return await attempt.finish(RunPhase.FAILED, "AddressRefused", str(refused))


async def _wait_for_turn(attempt: Attempt, place: Place, deadline: datetime) -> bool:
    """A short wait costs no write, and a long one a single write."""
    if not await place.wait(1) and attempt.run.status.reason not in ("Retrying", "RateLimited"):
        await attempt.note("Queued", "It waits for its turn at the URL.", deadline=deadline)
    return await place.wait(max(deadline - attempt.now, FRESH).total_seconds())


async def _send(attempt: Attempt, place: Place, send: Callable[[], Awaitable[Answer]], fresh_until: datetime) -> None:
    refusals, earlier_attempts = 0, (attempt.run.status.attempts or 1) - 1 or None
    while (answer := await send()).is_rate_limit:
        # A server that keeps refusing is asked less and less often, however short a wait it names.
        refusals += 1
        pause = max(answer.retry_after, backoff(refusals, 0.25 if answer.retry_after else 2, LONGEST_PAUSE))
        if attempt.now + timedelta(seconds=pause) >= fresh_until:
            place.queue.rest(pause, keep_for=place)
            return await _again(attempt, "RateLimited", answer.cause, pause, attempts=earlier_attempts)
        place.queue.rest(pause)
        await asyncio.sleep(pause)
        if hold := await attempt.brake():
            return await _hold(attempt, hold, earlier_attempts)
    status = answer.status
    if status is None or status in (408, 425) or status >= 500:
        place.queue.rest_after_failure(answer.retry_after)
        return await _again(attempt, "Retrying", answer.cause, max(_pause(attempt), answer.retry_after))
    place.queue.failures = 0
    if 200 <= status < 300:
        return await attempt.finish(RunPhase.SUCCEEDED, "Sent", answer.cause)
    redirect = " Redirects are not followed." if status < 400 else ""
    return await attempt.finish(RunPhase.FAILED, "NotifyRefused", answer.cause + redirect)


async def _hold(attempt: Attempt, hold: Hold, attempts: int | None) -> None:
    """After an attempt that was not plainly refused, the message may have arrived, so the run counts as started."""
    if attempts:
        return await attempt.try_again(timedelta(seconds=1), hold.reason, hold.message, attempts=attempts)
    attempt.planned = (attempt.planned or attempt.run.status).but(attempts=None)
    return await attempt.hand_back(hold)


async def resolve(attempt: Attempt) -> None:
    await _again(attempt, "Retrying", "Whether it arrived is not known.", _pause(attempt))


def _pause(attempt: Attempt) -> float:
    return backoff(attempt.run.status.attempts or 1, 2, LONGEST_PAUSE)


async def _again(attempt: Attempt, reason: str, cause: str, pause: float, **fields: object) -> None:
    deadline = attempt.run.status.deadline or attempt.now + PATIENCE
    if attempt.now >= deadline:
        return await _give_up(attempt, cause)
    message = f"{cause} It is tried again until {stamp(deadline)}."
    return await attempt.try_again(timedelta(seconds=pause), reason, message, deadline=deadline, **fields)


async def _give_up(attempt: Attempt, cause: str) -> None:
    await attempt.finish(RunPhase.FAILED, "NotifyFailed", f"{cause} A day has passed, so it is not tried again.")
