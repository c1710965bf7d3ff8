"""One pass: observe, decide, apply. Runs are stored first, then releases, then events, then the cursor,
so that a crash at any point leaves something that leads back to the unfinished work."""

from collections.abc import Sequence

from ppaflow.kube import Conflict
from ppaflow.launchpad.sweep import Swept
from ppaflow.rules.deliveries import after_asking, without_asking
from ppaflow.rules.occurrences import Notice
from ppaflow.rules.pipeline import Pipeline
from ppaflow_operator.audit import Audit
from ppaflow_operator.decider import Decider
from ppaflow_operator.desk import Desk
from ppaflow_operator.observer import Observer
from ppaflow_operator.recorder import Recorder
from ppaflow_operator.runner import Runner
from ppaflow_operator.sweeper import Sweeper

MAX_ROUNDS = 250
"""Each round settles at least one stage, and a subscription has a hundred at most."""


class Reconciler:
    def __init__(self, desk: Desk, runner: Runner, sweeper: Sweeper, audit: Audit) -> None:
        self._desk = desk
        self._runner = runner
        self._sweeper = sweeper
        self._audit = audit
        self._recorder = Recorder(desk, audit)

    async def make_pass(self, pipeline: Pipeline) -> None:
        agenda = self._desk.agenda
        try:
            swept = await self._start_what_is_due(pipeline)
            await self._recorder.catch_up(pipeline, may_give_way=swept is None)
        except BaseException:
            self._desk.inbox.packages |= agenda.decided
            agenda.decided.clear()
            agenda.statuses.clear()
            raise
        if swept:
            await self._sweeper.finish(swept)

    async def _start_what_is_due(self, pipeline: Pipeline) -> Swept | None:
        agenda, inbox, access = self._desk.agenda, self._desk.inbox, self._desk.access
        events = [event for event in inbox.events.values() if event.name not in agenda.statuses]
        statuses = {event.name: status for event in events if (status := without_asking(event, pipeline))}
        notices = await self._audit.notices(access, [event for event in events if event.name in statuses])
        self._ring_what_is_due(notices)
        decider = Decider(self._desk, pipeline, self._runner, notices)
        observer = Observer(self._desk, pipeline, self._sweeper, decider)
        agenda.groups.update(decider.wanted_groups())
        swept = None
        if not access.is_resting:
            with access.watching():
                asked = [event for event in events if event.name not in statuses]
                sightings, swept = await observer.observe(asked)
                statuses |= {event.name: after_asking(event, pipeline, sightings[event.name]) for event in asked}
        await self._settle(observer, decider)
        agenda.statuses |= statuses
        inbox.unanswered &= bool(inbox.events.keys() - agenda.statuses.keys())
        return swept

    def _ring_what_is_due(self, notices: Sequence[Notice]) -> None:
        agenda, packages, now = self._desk.agenda, self._desk.inbox.packages, self._desk.services.clock()
        packages.update(notice.package for notice in notices)
        packages.update(package for package, time in agenda.wake.items() if time <= now)
        packages.update(key.package for key in agenda.recheck)
        packages.update({key.package for key in agenda.unsaved} - agenda.decided)

    async def _settle(self, observer: Observer, decider: Decider) -> None:
        """Decides and applies, and asks Launchpad whatever the decision wants to know, until nothing changes."""
        desk = self._desk
        for _ in range(MAX_ROUNDS):
            await decider.decide(observer.fresh)
            if desk.agenda.recheck and not desk.access.is_resting:
                with desk.access.watching():
                    await observer.recheck()
            elif not desk.inbox.packages:
                return
        raise Conflict("Unsettled", "The runs kept changing.")
