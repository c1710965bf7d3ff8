"""One subscription's way to Launchpad: its token, and how long to leave its archive alone after a failure."""

import time
from collections.abc import Mapping
from datetime import datetime, timedelta

import structlog

from ppaflow.base.backoff import backoff
from ppaflow.base.errors import Problem, Stall
from ppaflow.launchpad.client import SHARE_SECONDS
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import ArchiveInfo
from ppaflow.launchpad.session import Answer, Token
from ppaflow.model.archive import Archive
from ppaflow_operator.services import Services

SETTINGS_LIFETIME = timedelta(minutes=5)
log = structlog.get_logger()


class Access:
    def __init__(self, services: Services, archive: Archive) -> None:
        self._services = services
        self.archive = archive
        self.token: Token | None = None
        self.problem: Problem | None = None
        """Why the archive as a whole cannot be read."""
        self.resting_until = services.clock()
        self.answers = 0
        self._interval = SETTINGS_LIFETIME
        self._failures = 0
        self._info: tuple[datetime, ArchiveInfo] | None = None
        self._read_at = time.monotonic()

    @property
    def is_resting(self) -> bool:
        return self.token is None or self._services.clock() < self.resting_until

    def use(self, token: Token | None, sweep_interval: timedelta) -> None:
        self._interval = sweep_interval
        if token != self.token:
            self.token, self.resting_until, self._info = token, self._services.clock(), None

    def reader(self, archive: Archive | None = None, may_share: bool = False, lane: str = "") -> Reader:
        """A shared answer is never older than this subscription's last, or a record could go back in time."""
        if self.token is None:
            raise Stall("CredentialsUnreadable", "The subscription's credentials cannot be read.")
        since = max(time.monotonic() - SHARE_SECONDS, self._read_at) if may_share else None
        reader = _CountingReader(self._services.launchpad, archive or self.archive, self.token, since, lane)
        reader.access = self
        return reader

    async def info(self, max_age: timedelta = SETTINGS_LIFETIME) -> ArchiveInfo:
        now = self._services.clock()
        if not (self._info and timedelta(0) <= now - self._info[0] < min(max_age, self._interval)):
            self._info = None
            self._info = now, await self.reader(may_share=True).info()
        return self._info[1]

    def answered(self, has_asked: bool) -> None:
        if has_asked:
            self.problem, self._failures, self._read_at = None, 0, time.monotonic()

    async def is_sound(self) -> bool:
        """After a failed read. The archive's own entry says whether it is unknown, private, deleted or out of reach."""
        try:
            if not self.is_resting:
                await self.info(timedelta(0))
                self.problem = None
                return True
        except Problem as problem:
            if not self.is_resting:
                log.warning("Launchpad could not be read", archive=str(self.archive), message=problem.message)
                self.problem, self._failures = problem, self._failures + 1
                rest = backoff(self._failures, 0.25, min(max(self._interval.total_seconds(), 2), 60))
                self.resting_until = self._services.clock() + timedelta(seconds=rest)
        return False


class _CountingReader(Reader):
    access: Access

    async def get(self, path: str, arguments: Mapping[str, object], since: float | None = None) -> Answer:
        answer = await super().get(path, arguments, since)
        self.access.answers += 1
        return answer
