"""Storing deliveries. The API server is the unique index, so any number of receivers can run."""

import asyncio
from collections.abc import Iterator

from ppaflow.api.base import Json
from ppaflow.api.event import EventSpec, PackageUploadEvent
from ppaflow.api.routes import route_key
from ppaflow.base.errors import Problem, Retry
from ppaflow.base.names import digest
from ppaflow.kube import Conflict, Kube
from ppaflow_receiver.answers import Answer, Refusal
from ppaflow_receiver.turns import Turns

EVENTS = PackageUploadEvent.resource
_IDENTITY = ("subscription", "eventType", "bodyDigest")


class Journal:
    def __init__(self, kube: Kube, turns: Turns, write_timeout: float) -> None:
        self._kube = kube
        self._seconds = write_timeout
        self.turns = turns

    async def store(self, namespace: str, event: PackageUploadEvent) -> Answer:
        has_turn = False
        try:
            async with (
                asyncio.timeout(2 * self._seconds),
                self.turns.turn(route_key(namespace, event.spec.subscription)),
            ):
                has_turn = True
                return await self._write(namespace, event)
        except TimeoutError:
            if not has_turn:
                raise Refusal("Overloaded", "The delivery waited too long for its turn.") from None
            raise _unconfirmed("The API server did not answer in time.") from None
        except Refusal:
            raise
        except Problem as problem:
            raise _unconfirmed(f"{EVENTS.plural}.{EVENTS.group} in {namespace}: {problem.message}") from None

    async def _write(self, namespace: str, event: PackageUploadEvent) -> Answer:
        body = event.dump()
        for name in _names(event.spec):
            body["metadata"]["name"] = name
            try:
                await self._kube.create(EVENTS, namespace, body)
            except Conflict as conflict:
                # A quota that was updated meanwhile is a 409 too, and then nothing has the name.
                if (stored := await self._kube.get(EVENTS, namespace, name)) is None:
                    raise conflict from None
                if _is_same(stored["spec"], body["spec"]):
                    return Answer.of("Duplicate", f"Already stored as {name}.")
            else:
                return Answer.of("Stored", f"Stored as {name}.")
        raise Retry("NameTaken", "Other deliveries have every name that this one could have.")


def _names(spec: EventSpec) -> Iterator[str]:
    """Only the body is signed, so a replay may have taken the ID, even with this body under another type or route."""
    yield spec.delivery_id
    yield f"{spec.delivery_id}-{spec.body_digest.removeprefix('sha256:')[:8]}"
    yield f"{spec.delivery_id}-{digest(spec.subscription, spec.event_type, spec.body_digest, length=8)}"


def _is_same(stored: Json, new: Json) -> bool:
    return all(stored.get(field) == new[field] for field in _IDENTITY)


def _unconfirmed(cause: str) -> Refusal:
    return Refusal("JournalWriteFailed", "Kubernetes did not confirm the write. Send it again.", cause=cause)
