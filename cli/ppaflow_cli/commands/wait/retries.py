"""`--retry`: asks Launchpad to build again what has failed."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import Build
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import BadRequest, Denied, Unavailable
from ppaflow.model.states import BUILD_STATES, Outcome
from ppaflow.rules.progress import attempt_of, having
from ppaflow_cli.progress.state import State
from ppaflow_cli.running import Exit

CANCELLED = BUILD_STATES["CANCELLED"].title


class Failure(NamedTuple):
    state: State
    build: Build

    @property
    def subject(self) -> str:
        return f"{self.state.subject} {self.build.architecture}"

    def dump(self) -> Json:
        return {**self.state.key, "architecture": self.build.architecture, "state": self.build.state}


def failures(states: Sequence[State]) -> list[Failure]:
    """Each build once, though several arguments may name its release."""
    found = (Failure(s, build) for s in states if s.code is Exit.FAILED for build in having(Outcome.FAILED, s.builds))
    return list({each.build.id: each for each in found}.values())


class Retries:
    def __init__(self, reader: Reader, most: int) -> None:
        self.most = most
        self.made: list[Failure] = []
        self.refusal: str | None = None
        """Why a build that had retries left did not get one."""
        self._reader = reader
        self._unanswered: dict[int, Failure] = {}

    def count(self, build: Build) -> int:
        return Counter(each.build.id for each in self.made)[build.id]

    def due(self, states: Sequence[State]) -> list[Failure]:
        """All failed builds, or none: if one must stay failed, to retry the others would only waste builders."""
        failed = failures(states)
        still = {each.build.id: attempt_of(each.build) for each in failed}
        # A request that got no answer has worked if the build has moved on.
        self.made += [f for f in self._unanswered.values() if still.get(f.build.id) != attempt_of(f.build)]
        self._unanswered.clear()
        is_lost = any(each.is_hopeless or each.code is Exit.REMOVED for each in states)
        if is_lost or self.refusal or any(self.count(each.build) >= self.most for each in failed):
            return []
        for each in failed:
            if each.build.state == CANCELLED:
                self.refusal = f"Somebody cancelled {each.subject}, so it is not retried."
            elif not each.build.can_retry:
                self.refusal = f"Launchpad does not retry {each.subject}."
        return [] if self.refusal else failed

    async def send(self, failure: Failure) -> None:
        """The next look shows what came of it."""
        build = failure.build
        self._unanswered[build.id] = failure
        try:
            await self._reader.post(self._reader.build_path(build.id), "retry")
            self.made.append(failure)
        except Unavailable:
            raise
        except Denied:
            self.refusal = f"The token may not retry builds in {self._reader.archive}."
        except BadRequest as refused:
            # Somebody else may just have retried it.
            if (now := await self._reader.build(build.id)) and having(Outcome.FAILED, [now.build]):
                self.refusal = refused.message
        del self._unanswered[build.id]
