"""Reading what the operator has stored for one subscription."""

from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple, TypeVar

import orjson

from ppaflow.api.base import Json
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.errors import Stall
from ppaflow.base.names import DONE_LABEL, SUBSCRIPTION_LABEL, state_name
from ppaflow.kube import CONFIG_MAPS, Kube
from ppaflow.rules.facts import History
from ppaflow.rules.state import State

STATE_KEY = "state.json"
STATUS_COPY = "ppaflow.dev/status"
"""An annotation with what a run's status must not lose. A backup tool may leave the status itself out."""

R = TypeVar("R", PackageRelease, StageRun)


class Records(NamedTuple):
    kube: Kube
    namespace: str
    subscription: str
    archive: str

    @property
    def selector(self) -> str:
        return f"{SUBSCRIPTION_LABEL}={self.subscription}"

    @property
    def state_name(self) -> str:
        return state_name(self.subscription, self.archive)

    async def state(self) -> State | None:
        stored = await self.kube.get(CONFIG_MAPS, self.namespace, self.state_name)
        return State.model_validate_json(stored["data"][STATE_KEY]) if stored else None

    async def each(self, kind: type[R], labels: str = "", may_lag: bool = False) -> AsyncIterator[R]:
        """A page at a time, but for any that cannot be read. Unless it `may_lag`, as etcd has them."""
        read = self.kube.scan if may_lag else self.kube.each
        async for body in read(kind.resource, self.namespace, labelSelector=self._selector(labels)):
            if self.is_ours(body) and isinstance(record := parse(kind, body), kind):
                yield record

    async def cached(self, kind: type[R], labels: str = "", **query: str) -> list[R]:
        records = (parse(kind, body) for body in await self.unparsed(kind, labels, **query))
        return [record for record in records if isinstance(record, kind)]

    async def unparsed(self, kind: type[R], labels: str = "", **query: str) -> list[Json]:
        """From the API server's cache. For choosing a few among many, where parsing all would take most of the time."""
        bodies = await self.kube.cached(kind.resource, self.namespace, labelSelector=self._selector(labels), **query)
        return [body for body in bodies if self.is_ours(body)]

    def is_ours(self, body: Json) -> bool:
        """A subscription of the same name may once have followed another archive."""
        return bool(body["spec"].get("archive", self.archive) == self.archive)

    def _selector(self, labels: str) -> str:
        return ",".join(filter(None, (self.selector, labels)))


def parse(kind: type[R], body: Json) -> R | Stall | None:
    """None for a release that has lost its status, and so says nothing."""
    try:
        if has_status(body):
            return kind.model_validate(body)
        return kind.model_validate(body | {"status": _restored(body)}) if kind is StageRun else None
    except ValueError:
        name = f"{kind.resource.kind} {body['metadata']['name']}"
        return Stall("UnreadableRecord", f"This version of ppaflow cannot read {name}. Upgrade, or delete it.")


def has_status(body: Json) -> bool:
    return "phase" in body.get("status", ())


def status_copy(run: StageRun) -> Json:
    """The annotations for a run. Whatever can be found out again is left out."""
    left_out = {"message", "copies", "failed_needs", "waived_needs", *(["members"] if run.spec.members else [])}
    return {STATUS_COPY: run.status.model_dump_json(exclude_none=True, exclude=left_out)}


def _restored(body: Json) -> Json:
    meta = body["metadata"]
    if STATUS_COPY in meta.get("annotations", ()):
        status: Json = orjson.loads(meta["annotations"][STATUS_COPY]) | {"message": "Restored from a backup."}
        # Only a Job can be looked up. Any other action is safe to begin again.
        is_unknown = status["phase"] == RunPhase.RUNNING and "job" not in status
        return (
            status
            | {"members": status.get("members") or body["spec"].get("members", [])}
            | ({"phase": RunPhase.WAITING} if is_unknown else {})
        )
    if DONE_LABEL not in meta.get("labels", ()):
        return {}
    # It had ended, nobody knows how. Counting it as started keeps older versions from following it.
    key = {name: body["spec"].get(name) for name in ("package", "version", "series")}
    return {
        "phase": RunPhase.LOST,
        "reason": "StatusLost",
        "message": "It was restored from a backup without its outcome.",
        "members": [key] if all(key.values()) else [],
        **dict.fromkeys(("queuedAt", "startedAt", "finishedAt"), meta["creationTimestamp"]),
    }


def histories(releases: Iterable[PackageRelease], runs: Iterable[StageRun]) -> dict[str | None, History]:
    found: dict[str | None, History] = {}
    for release in releases:
        found.setdefault(release.spec.package, History()).releases[release.key] = release.release
    for run in runs:
        found.setdefault(run.spec.package, History()).add_run(run)
    return found
