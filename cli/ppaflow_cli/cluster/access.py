"""The cluster as kubectl would find it, and the subscriptions that a command is about."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ppaflow.api.base import Condition, Resource
from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Stall
from ppaflow.kube import Kube, NotFound, Refused
from ppaflow.launchpad.archive import Archive
from ppaflow.secrets import read_value
from ppaflow.store.records import Records
from ppaflow.text import listing
from ppaflow_cli import inputs
from ppaflow_cli.cluster.where import Where
from ppaflow_cli.running import Exit, Stop

if TYPE_CHECKING:
    from ppaflow.launchpad.session import Token

NO_CRDS = "The cluster has no ppaflow CRDs. Install ppaflow, or choose another --context."
SELF_REVIEWS = Resource("authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview")


@dataclass(frozen=True)
class Followed:
    """One subscription in the cluster."""

    kube: Kube
    subscription: PPASubscription

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def name(self) -> str:
        return self.subscription.name

    @property
    def namespace(self) -> str:
        return self.subscription.namespace

    @property
    def archive(self) -> Archive:
        return Archive.parse(self.subscription.spec.archive)

    @property
    def records(self) -> Records:
        return Records(self.kube, self.namespace, self.name, str(self.archive))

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

    async def token(self, given: "Token") -> "Token":
        """The one given; else the subscription's own, if the user may read it."""
        from ppaflow.launchpad.session import ANONYMOUS, Token

        if given is ANONYMOUS and (ref := self.subscription.spec.credentials_secret_ref):
            with suppress(Stall):
                return Token.parse(await read_value(self.kube, self.namespace, ref))
        return given


@dataclass(frozen=True)
class Cluster:
    kube: Kube
    where: Where

    @property
    def namespace(self) -> str | None:
        return None if self.where.everywhere else self.where.namespace or self.kube.default_namespace

    @property
    def place(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else "any namespace"

    async def subscriptions(self) -> list[Followed]:
        found = await self._list(self.namespace)
        if not (wanted := self.where.subscription):
            return found
        if named := [each for each in found if each.name == wanted]:
            return named
        hint = inputs.suggestion(wanted, (each.name for each in found)) or await self._elsewhere(wanted)
        raise Stop(f"There is no subscription {wanted} in {self.place}.{hint}")

    async def some_subscriptions(self) -> list[Followed]:
        if found := await self.subscriptions():
            return found
        raise Stop(await self.none_found())

    async def none_found(self) -> str:
        return f"There is no subscription in {self.place}.{await self._elsewhere() or ' `ppaflow init` prints one.'}"

    async def user(self) -> str:
        review = await self.kube.create(SELF_REVIEWS, None, {})
        return str(review["status"]["userInfo"]["username"])

    async def _elsewhere(self, name: str | None = None) -> str:
        with suppress(Refused):
            if others := [each.namespace for each in await self._list(None) if name in (None, each.name)]:
                return f" Try -n {listing(others, 4).replace(', ', ' or -n ')}."
        return ""

    async def _list(self, namespace: str | None) -> list[Followed]:
        items = await self.kube.list(PPASubscription.resource, namespace)
        return [Followed(self.kube, PPASubscription.model_validate(item)) for item in items]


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
