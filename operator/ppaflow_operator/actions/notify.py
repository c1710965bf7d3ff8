"""`notify`: at least once, and always with the same Idempotency-Key. Neither the URL nor the answer is recorded."""

import re
from datetime import timedelta

import aiohttp
import orjson
from multidict import CIMultiDict
from yarl import URL

from ppaflow.api.run import RunPhase
from ppaflow.api.stage import NotifyAction
from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Stall
from ppaflow.kube import Kube
from ppaflow.rules.pipeline import Step
from ppaflow.secrets import as_text, read_secret, read_value
from ppaflow_operator.actions.address_guard import AddressRefused
from ppaflow_operator.actions.messages import cloud_event, slack
from ppaflow_operator.actions.protocol import Start, Task
from ppaflow_operator.services import Services

is_slow = True

PAUSES = (1, 2, 5, 15, 60, 300, 600)
"""Seconds between attempts."""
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
    is_slack = notify.format == "Slack"
    headers.setdefault("Content-Type", "application/json" if is_slack else "application/cloudevents+json")
    headers["Idempotency-Key"] = start.context["idempotencyKey"]
    body = orjson.dumps(slack(start.context) if is_slack else cloud_event(start.context))
    await task.begin(start, "Sending", "The notification is being sent.", attempts=(start.status.attempts or 0) + 1)
    try:
        async with task.services.notify_http.post(url, data=body, headers=headers, allow_redirects=False) as response:
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        # Their own messages hold the URL, which is a secret.
        if isinstance(refused := getattr(error, "os_error", None), AddressRefused):
            return await task.finish(RunPhase.FAILED, "AddressRefused", str(refused))
        return await _again(task, f"It was not delivered ({type(error).__name__}).")
    if 200 <= status < 300:
        return await task.finish(RunPhase.SUCCEEDED, "Sent", f"It was answered {status}.")
    if status in (408, 425, 429) or status >= 500:
        return await _again(
            task, f"It was answered {status}.", int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 0
        )
    redirect = " Redirects are not followed." if status < 400 else ""
    return await task.finish(RunPhase.FAILED, "NotifyRefused", f"It was answered {status}.{redirect}")


async def resolve(task: Task) -> None:
    await _again(task, "Whether it arrived is not known.")


async def _again(task: Task, cause: str, at_least: int = 0) -> None:
    attempts = task.run.status.attempts or 1
    if attempts > len(PAUSES):
        return await task.finish(RunPhase.FAILED, "NotifyFailed", f"{cause} That was the last of {attempts} attempts.")
    pause = timedelta(seconds=max(PAUSES[attempts - 1], min(at_least, PAUSES[-1])))
    return await task.try_again(pause, "Retrying", f"{cause} Attempt {attempts + 1} of {len(PAUSES) + 1} is next.")
