"""The cluster as kubectl would find it, and the subscriptions that a command is about."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from ppaflow.api.base import Condition, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.fields import Match
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Stage
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import utc_now
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.kube import Kube, NotFound, Refused
from ppaflow.kube.secrets import read_value
from ppaflow.model.archive import Archive
from ppaflow.model.series import SeriesTable
from ppaflow.rules.facts import Facts, History
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.state import State, first_state, with_horizons
from ppaflow.store.cache import Cache
from ppaflow.store.records import Records, histories
from ppaflow.store.subscriptions import read_subscription
from ppaflow_cli import inputs
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.running import Exit, Stop, complain

if TYPE_CHECKING:
    from ppaflow.launchpad.client import Client
    from ppaflow.launchpad.reader import Reader
    from ppaflow.launchpad.session import Token

NO_CRDS = "The cluster has no ppaflow CRDs. Install ppaflow, or choose another --context."
SELF_REVIEWS = Resource("authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview")


class Followed:
    """One subscription in the cluster."""

    def __init__(self, kube: Kube, subscription: PPASubscription, where: Where | None = None) -> None:
        self.kube, self.subscription, self._where = kube, subscription, where or Where()
        self.name, self.namespace, self.spec = subscription.name, subscription.namespace, subscription.spec
        self.archive = Archive.parse(self.spec.archive)
        self.records = Records(kube, self.namespace, self.name, str(self.archive))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def command(self, arguments: str, program: str = "ppaflow") -> str:
        """A command line for the user to copy, which leads to the same cluster and namespace."""
        flags = {"-n": self.namespace, "--context": self._where.context, "--kubeconfig": self._where.kubeconfig}
        place = shlex.join(word for flag, value in flags.items() if value for word in (flag, value))
        # A reason is still to be typed, so it stays last.
        words = arguments.removesuffix(" --reason ''")
        return f"{program} {words} {place}{arguments[len(words) :]}"

    def stage(self, name: str) -> Stage | None:
        return next((each for each in self.spec.stages if each.name == name), None)

    def condition(self, name: str) -> Condition | None:
        return next((each for each in self.subscription.status.conditions if each.type == name), None)

    @property
    def unready(self) -> str | None:
        """Why the operator is not at work on it."""
        ready = self.condition("Ready")
        if ready is None:
            return "No operator has seen it yet."
        if ready.observed_generation != self.subscription.metadata.generation:
            return "The operator has not seen its latest edit."
        return None if ready.status == "True" else f"{ready.reason}: {ready.message}"

    @property
    def idleness(self) -> list[str]:
        """Why it may start nothing."""
        notes = [f"The subscription is not ready. {self.unready}"] if self.unready else []
        notes += ["The subscription is suspended."] if self.spec.suspend else []
        return notes + ([] if self.spec.stages else ["The subscription has no stages."])

    @cached_property
    def depths(self) -> dict[str, int]:
        """How many stages come before each. All are 0 if they need each other in a circle."""
        needs = {stage.name: stage.needs for stage in self.spec.stages}
        depths = dict.fromkeys(needs, 0)
        with suppress(CycleError):
            for name in filter(needs.__contains__, TopologicalSorter(needs).static_order()):
                depths[name] = max((depths[need] + 1 for need in needs[name] if need in needs), default=0)
        return depths

    def stages_before(self, name: str) -> list[str]:
        """All that a stage needs, directly or not."""
        found = [name]
        for stage in filter(None, map(self.stage, found)):
            found += [need for need in stage.needs if need not in found]
        return found[1:]

    def pipeline(self, series: SeriesTable) -> tuple[Pipeline, str | None]:
        """If the spec is invalid, one without stages, and the fault."""
        # Imported here, since `status` has no use for it.
        from ppaflow.rules.compiler import BadSpec, compile_pipeline

        try:
            return compile_pipeline(self.spec, series), None
        except BadSpec as bad:
            empty = Pipeline(self.spec.but(stages=()), self.archive, Match(), {})
            return empty, f"The subscription is invalid, so nothing runs. {bad.message}"

    async def reader(self, client: "Client", token: "Token") -> "Reader":
        """With the token that was given; else with the subscription's own, if the user may read it."""
        from ppaflow.launchpad.reader import Reader
        from ppaflow.launchpad.session import ANONYMOUS, Token

        if token is ANONYMOUS and (ref := self.spec.credentials_secret_ref):
            with suppress(Stall):
                token = Token.parse(await read_value(self.kube, self.namespace, ref))
        return Reader(client, self.archive, token)

    async def runs(self, fields: str = "", labels: str = "") -> list[StageRun]:
        return await self.records.cached(StageRun, labels, fieldSelector=fields)

    async def events(self, fields: str, limit: int | None = None) -> list[PackageUploadEvent]:
        """Newest first. An empty value in the field selector selects those that lack that field."""
        selector = f"spec.subscription={self.name},{fields}"
        items = await self.kube.cached(PackageUploadEvent.resource, self.namespace, fieldSelector=selector)
        items.sort(key=lambda item: item["spec"]["receivedAt"], reverse=True)
        return [PackageUploadEvent.model_validate(item) for item in items[:limit]]

    async def everything(self, pipeline: Pipeline, series: SeriesTable) -> tuple[Cache, Facts]:
        """All its records, and the facts, which follow what that cache observes."""
        records, cache = self.records, Cache(None)
        try:
            state = await records.state()
        except Refused:
            what = f"the ConfigMap {records.state_name}, which holds the subscription's horizons"
            raise Stop(f"You may not read {what}. The roles view and ppaflow-edit allow it.") from None
        cache.histories = histories(*await asyncio.gather(records.cached(PackageRelease), self.runs()))
        return cache, self.facts(pipeline, state, series, cache.histories)

    def facts(
        self, pipeline: Pipeline, state: State | None, series: SeriesTable, known: Mapping[str | None, History]
    ) -> Facts:
        """With the horizons that the operator will give to any stage that it has not seen yet."""
        now = utc_now()
        state = state or first_state(self.name, pipeline, self.subscription.metadata.creation_timestamp or now)
        return Facts(pipeline, with_horizons(state, pipeline, now), series, known, now)


class Cluster:
    def __init__(self, kube: Kube, where: Where) -> None:
        self.kube, self.where = kube, where
        self.namespace = None if where.everywhere else where.namespace or kube.default_namespace
        self.place = f"namespace {self.namespace}" if self.namespace else "any namespace"
        self.unreadable: dict[str, str] = {}
        """The subscriptions that `subscriptions` has had to leave out, each with the cause."""

    async def subscriptions(self) -> list[Followed]:
        bodies = await self.kube.list(PPASubscription.resource, self.namespace)
        names, wanted = [body["metadata"]["name"] for body in bodies], self.where.subscription
        if wanted and wanted not in names:
            hint = inputs.suggestion(wanted, names) or await self._elsewhere(wanted)
            raise Stop(f"There is no subscription {wanted} in {self.place}.{hint}")
        found = []
        for body in (body for body in bodies if wanted in (None, "", body["metadata"]["name"])):
            try:
                found.append(Followed(self.kube, await read_subscription(self.kube, body), self.where))
            except Stall as stall:
                name = "{namespace}/{name}".format_map(body["metadata"])
                self.unreadable[name] = stall.message
                complain(f"Subscription {name} cannot be read, and is left out. {stall.message}", "warning")
        return found

    async def some_subscriptions(self) -> list[Followed]:
        if found := await self.subscriptions():
            return found
        raise Stop(await self.none_found())

    async def none_found(self) -> str:
        if self.unreadable:
            return "There is no subscription that this version of ppaflow can read."
        return f"There is no subscription in {self.place}.{await self._elsewhere() or ' `ppaflow init` prints one.'}"

    async def user(self) -> str:
        review = await self.kube.create(SELF_REVIEWS, None, {})
        return str(review["status"]["userInfo"]["username"])

    async def _elsewhere(self, name: str | None = None) -> str:
        with suppress(Refused):
            everywhere = (body["metadata"] for body in await self.kube.list(PPASubscription.resource, None))
            if others := [each["namespace"] for each in everywhere if name in (None, each["name"])]:
                return f" Try -n {listing(others, 4).replace(', ', ' or -n ')}."
        return ""


@asynccontextmanager
async def connect(where: Where) -> AsyncIterator[Cluster]:
    if where.namespace:
        inputs.name("--namespace", where.namespace)
    if where.kubeconfig:
        os.environ["KUBECONFIG"] = where.kubeconfig
    async with Kube.connect(where.context) as kube:
        try:
            yield Cluster(kube, where)
        except NotFound:
            raise Stop(NO_CRDS, Exit.FAILED) from None
        except Refused as refusal:
            raise Stop(f"The cluster refused: {refusal.message}", Exit.FAILED) from None
