"""One subscription's way to Launchpad: its token, and how long to leave Launchpad alone after a failure."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import structlog

from ppaflow.errors import Problem, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.client import SHARE_SECONDS
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import ArchiveInfo
from ppaflow.launchpad.session import Token
from ppaflow_operator.services import Services

FIRST_REST = timedelta(milliseconds=250)
LONGEST_REST = timedelta(seconds=60)
log = structlog.get_logger()


class Access:
    def __init__(self, services: Services, archive: Archive) -> None:
        self._services = services
        self.archive = archive
        self.token: Token | None = None
        self.problem: Problem | None = None
        self.resting_until = services.clock()
        self.longest_rest = LONGEST_REST
        self._rest = FIRST_REST
        self._info: tuple[datetime, ArchiveInfo] | None = None
        self._read_at = time.monotonic()

    @property
    def is_resting(self) -> bool:
        return self.token is None or self._services.clock() < self.resting_until

    def use(self, token: Token | None) -> None:
        if token != self.token:
            self.token, self.resting_until, self._info = token, self._services.clock(), None

    def reader(self, archive: Archive | None = None, may_share: bool = False) -> Reader:
        """A shared answer is never older than this subscription's last, or a record could go back in time."""
        if self.token is None:
            raise Stall("CredentialsUnreadable", "The subscription's credentials cannot be read.")
        since = max(time.monotonic() - SHARE_SECONDS, self._read_at) if may_share else None
        return Reader(self._services.launchpad, archive or self.archive, self.token, since)

    async def info(self, max_age: timedelta) -> ArchiveInfo:
        now = self._services.clock()
        if self._info is None or not timedelta(0) <= now - self._info[0] < max_age:
            self._info = None
            self._info = now, await self.reader(may_share=True).info()
        return self._info[1]

    def answered(self) -> None:
        self.problem, self._rest, self._read_at = None, FIRST_REST, time.monotonic()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Notes a failure of Launchpad's and carries on, since there is work that needs no answer from it."""
        try:
            yield
        except KUBE_ERRORS:
            raise
        except Problem as problem:
            log.warning("Launchpad could not be read", archive=str(self.archive), message=problem.message)
            self.problem, self._info = problem, None
            self.resting_until = self._services.clock() + min(self._rest, self.longest_rest)
            self._rest = min(self._rest * 2, LONGEST_REST)
