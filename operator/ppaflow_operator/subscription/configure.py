"""Turning a subscription into something that can run: its token, its route and its stages, or the reasons why not."""

import asyncio
import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from ppaflow.api.fields import SecretKeyRef
from ppaflow.api.routes import route_key
from ppaflow.api.subscription import PPASubscription, SubscriptionSpec
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Problem, Stall
from ppaflow.base.names import MANAGED_BY_LABEL, SUBSCRIPTION_LABEL
from ppaflow.kube import SECRETS, Conflict
from ppaflow.kube.secrets import read_value
from ppaflow.launchpad.session import ANONYMOUS, Token, Unavailable
from ppaflow.model.archive import Archive
from ppaflow.model.series import SeriesTable
from ppaflow.rules.compiler import BadSpec, compile_pipeline
from ppaflow.rules.pipeline import Pipeline
from ppaflow_operator.actions import CHECKS
from ppaflow_operator.services import Services
from ppaflow_operator.webhook.routes import RouteTable

SERIES_PATIENCE = 0.3
FIRST_PATIENCE = 2
MAX_SECRET = 200
"""Launchpad's own limit."""


@dataclass
class Setup:
    token: Token | None = None
    """None if the credentials cannot be read. Launchpad is then not asked at all."""
    secret: str | None = field(default=None, repr=False)
    """Set once the route is published."""
    pipeline: Pipeline | None = None
    series: SeriesTable = field(default_factory=SeriesTable)
    blocked: dict[str, tuple[str, str]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


async def set_up(services: Services, routes: RouteTable, subscription: PPASubscription, before: Setup) -> Setup:
    """Each part is tried whatever becomes of the others: deliveries are stored even while a stage is wrong."""
    setup = Setup(series=before.series)
    for part in (partial(_route, routes), _token, _stages):
        try:
            await part(services, subscription, setup, before)
        except (Stall, Unavailable) as problem:
            setup.problems.append(problem)
    return setup


async def _route(routes: RouteTable, services: Services, subscription: PPASubscription, setup: Setup, _: Setup) -> None:
    namespace, webhook, ref = subscription.namespace, subscription.spec.webhook, subscription.webhook_secret_ref
    key = route_key(namespace, subscription.name)
    if not (webhook and ref):
        return await routes.remove(key)
    if webhook.managed and not await services.kube.get(SECRETS, namespace, ref.name):
        await _make_secret(services, subscription, ref)
    secret = await read_value(services.kube, namespace, ref)
    if len(secret) > MAX_SECRET:
        raise Stall("SecretValueInvalid", f"Launchpad takes {MAX_SECRET} characters at most; {ref.name} has more.")
    archive = str(Archive.parse(subscription.spec.archive))
    await routes.publish(key, archive, secret, services.clock(), parse_duration(webhook.rotation_overlap))
    setup.secret = secret
    return None


async def _make_secret(services: Services, subscription: PPASubscription, ref: SecretKeyRef) -> None:
    metadata = {"name": ref.name, "labels": {MANAGED_BY_LABEL: "ppaflow", SUBSCRIPTION_LABEL: subscription.name}}
    data = {ref.key: base64.b64encode(secrets.token_hex(32).encode()).decode()}
    with suppress(Conflict):
        await services.kube.create(SECRETS, subscription.namespace, {"metadata": metadata, "data": data})


async def read_token(services: Services, subscription: PPASubscription) -> Token:
    if not (ref := subscription.spec.credentials_secret_ref):
        return ANONYMOUS
    text = await read_value(services.kube, subscription.namespace, ref)
    try:
        return Token.parse(text)
    except Stall as stall:
        raise Stall(stall.reason, f"The key {ref.key} of the Secret {ref.name}: {stall.message}") from None


async def _token(services: Services, subscription: PPASubscription, setup: Setup, _: Setup) -> None:
    setup.token = await read_token(services, subscription)


def _needs_series(spec: SubscriptionSpec) -> bool:
    matches = (spec.match, *(stage.match for stage in spec.stages))
    if any(match and match.series for match in matches) or any(s.promote or s.per for s in spec.stages):
        return True
    return "PPAFLOW_SERIES_VERSION" in spec.model_dump_json(include={"stages"})


async def _stages(services: Services, subscription: PPASubscription, setup: Setup, before: Setup) -> None:
    spec = subscription.spec
    # Each context has its series' number, but a stage that is not known to use it is not held up for it.
    if (is_needed := _needs_series(spec)) or any(s.job or s.install or s.notify for s in spec.stages):
        reading = asyncio.create_task(services.launchpad.series())
        reading.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            # With a list at hand, nothing waits long for a newer one.
            patience = SERIES_PATIENCE if setup.series.by_name else None if is_needed else FIRST_PATIENCE
            async with asyncio.timeout(patience):
                setup.series = await asyncio.shield(reading)
        except (Unavailable, TimeoutError):
            if is_needed and not setup.series.by_name:
                raise
    try:
        pipeline = compile_pipeline(spec, setup.series)
    except BadSpec as bad:
        if bad.reason != "UnknownSeries":
            raise
        # It may have opened since the list was read.
        setup.series = await services.launchpad.series(timedelta(minutes=1))
        pipeline = compile_pipeline(spec, setup.series)
    for name, step in pipeline.steps.items():
        was = before.pipeline.steps.get(name) if before.pipeline and name not in before.blocked else None
        try:
            if check := CHECKS.get(step.action):
                await check(services, subscription, step, changed=was != step)
        except Stall as stall:
            problem = Stall(stall.reason, f"Stage {name}, {step.action}: {stall.message}")
            setup.blocked[name] = (problem.reason, problem.message)
            setup.problems.append(problem)
    setup.pipeline = pipeline
