"""What all machines do: the PPA's publisher, time, the operators and their faults, and the invariant."""

import asyncio
from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from model.choices import afterwards, any_fault, latest, one_of, operators
from model.wire import Fault
from ppaflow.api.event import PackageUploadEvent

MINUTE = timedelta(minutes=1)
CHAIN_EVERY = 3


def move(**arguments):
    """A rule that leaves every few steps to the chains. Hypothesis has no weights, and moves outnumber them."""
    return lambda method: precondition(lambda self: self.steps % CHAIN_EVERY != 1)(rule(**arguments)(method))


def pick(items, back):
    items = list(items)
    return items[-1 - back % len(items)] if items else None


class CommonMoves(RuleBasedStateMachine):
    """A machine adds `STEPS`, `reckon` (the checks at the end of a history) and `starts` (what a search counts)."""

    _has_failed = False

    def __init__(self, world):
        super().__init__()
        self._runner = asyncio.Runner()
        self._run = self._runner.run
        self.world = world
        self._run(self.world.open())
        self.ppa = self.world.ppa
        self.steps = 0

    @property
    def spec(self):
        return self.world.revisions.specs[-1]

    def _follow(self, events, webhooks, then):
        made = self.world.announce(events)
        for delivery in {"deliver": made, "repeat and reverse": made[::-1] * 2, "lose": []}[webhooks]:
            self._run(self.world.deliver(*delivery))
        if then:
            self.work(fault=None if then == "work" else then)

    def _release(self, key, until, architectures, **where):
        events = self.ppa.change("upload", key, architectures=architectures, **where)
        for architecture in architectures if until != "uploaded" else ():
            events += self.ppa.change("build", key, architecture=architecture, status="FULLYBUILT", **where)
        return events + (self.ppa.change("publish", **where) if until == "published" else [])

    @move(indexes=st.booleans(), then=afterwards)
    def publish(self, indexes=True, then=None):
        self.ppa.change("publish", indexes=indexes)
        self.wait(MINUTE, then)

    @move(release=latest, then=afterwards)
    def delete(self, release=0, then=None):
        if key := pick(self.ppa.active(), release):
            self._follow(self.ppa.change("delete", key), "lose", then)

    @move(delivery=one_of(range(13)), lost_write=one_of([None, False, True]), then=afterwards)
    def deliver_late_or_again(self, delivery=0, lost_write=None, then="work"):
        if chosen := pick(self.world.deliveries, delivery):
            fault = None if lost_write is None else Fault("timeout", after=lost_write)
            self._run(self.world.deliver(*chosen, fault))
            self._follow([], "lose", then)

    @move(time=one_of([MINUTE, 11 * MINUTE, 180 * MINUTE]), then=afterwards)
    def wait(self, time=11 * MINUTE, then="work"):
        self.ppa.finish_copies()
        self.world.clock.tick(time)
        self._follow([], "lose", then)

    @move(operator=operators, fault=st.none() | any_fault)
    def work(self, operator=None, fault=None):
        """A paused operator resumes when it is named. Otherwise the other takes over."""
        if operator is None:
            first = self.world.operators.get(0)
            operator = 1 if first and first.is_paused else 0
        self._run(self.world.work(operator, fault))

    @move(operator=operators, watch_lag=st.integers(1, 12))
    def work_with_stale_watches_and_lists(self, operator, watch_lag):
        self._run(self.world.work(operator, watch_lag=watch_lag))

    @move(operator=operators)
    def work_with_a_clock_that_stepped_back(self, operator):
        self._run(self.world.work(operator, clock_lag=30 * MINUTE))

    @move()
    def work_while_launchpad_is_down(self):
        self.ppa.fail_requests(1)
        self.wait()
        self.ppa.fail_requests(0)

    @invariant()
    def promises_are_kept(self):
        self.steps += 1
        self._has_failed = True
        stored = self.world.changes.of(PackageUploadEvent.resource)
        self.world.oracle.check_journal({event["metadata"]["name"] for event in stored})
        self.world.oracle.verify()
        self._has_failed = False

    def teardown(self):
        try:
            if self.world.revisions.specs and not self._has_failed:
                self._run(self.reckon())
                self.world.oracle.verify()
        finally:
            self._run(self.world.close())
            self._runner.close()
