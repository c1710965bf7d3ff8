"""The state machine. A number stands for a release, a delivery or a Job by counting back from the latest."""

import asyncio
from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from model.ppa import STAGING, Key
from model.reckoning import reckon
from model.specs import PACKAGES, RETENTION, TRIGGERS, Spec
from model.wire import Fault
from model.world import World
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.subscription import PPASubscription

MINUTE = timedelta(minutes=1)
SERIES = ("noble", "jammy")
STEPS = ("uploaded", "built", "published")

one_of = st.sampled_from
latest = st.integers(0, 3)
operators = one_of([0, 0, 1])
stage_sets = st.frozensets(one_of(sorted(TRIGGERS)), max_size=5).map(frozenset(TRIGGERS).difference)
"""Hypothesis favours small sets, so it draws the stages to leave out."""
webhooks = one_of(["deliver", "deliver", "repeat and reverse", "lose"])


def faults(*what):
    writes = st.builds(Fault, one_of(what), st.just("write"), st.integers(0, 12), st.booleans())
    requests = one_of(["POST stageruns", "POST jobs", "PATCH stageruns", "PATCH jobs", "DELETE", "GET"])
    return writes | st.builds(Fault, one_of(what), requests, st.integers(0, 1), st.booleans())


any_fault = faults("crash", "timeout", "pause")
afterwards = st.one_of(any_fault, st.just("work"), st.none())
"""The operator works and meets a fault, works, or is not there."""


def _pick(items, back):
    items = list(items)
    return items[-1 - back % len(items)] if items else None


class Promises(RuleBasedStateMachine):
    def __init__(self, namespace):
        super().__init__()
        self._runner = asyncio.Runner()
        self._run = self._runner.run
        self.world = World(namespace)
        self._run(self.world.open())
        self.ppa = self.world.ppa
        self._versions = dict.fromkeys(PACKAGES, 0)
        self._has_failed = False

    @initialize(stages=stage_sets, past=one_of([None, *STEPS]), first=one_of(STEPS), then=afterwards)
    def subscribe(self, stages, past=None, first=None, then=None):
        """Hypothesis leaves some rules out of each history, and none should lack a release."""
        if past:
            self.upload(until=past, webhooks="lose", then=None)
        self._run(self.world.apply(Spec(stages)))
        self._run(self.world.work())
        if first:
            self.upload(until=first, then=then)

    def _follow(self, events, webhooks, then):
        made = self.world.announce(events)
        for delivery in {"deliver": made, "repeat and reverse": made[::-1] * 2, "lose": []}[webhooks]:
            self._run(self.world.deliver(*delivery))
        if then:
            self.work(fault=None if then == "work" else then)

    def _next_version(self, package):
        self._versions[package] += 1
        return f"{self._versions[package]}.0"

    def _release(self, key, until, architectures, **where):
        events = self.ppa.change("upload", key, architectures=architectures, **where)
        for architecture in architectures if until != "uploaded" else ():
            events += self.ppa.change("build", key, architecture=architecture, status="FULLYBUILT", **where)
        return events + (self.ppa.change("publish", **where) if until == "published" else [])

    @rule(
        package=one_of(["hello", *PACKAGES]),
        architectures=one_of([["amd64"], ["amd64", "arm64"]]),
        until=one_of(STEPS),
        webhooks=webhooks,
        then=afterwards,
    )
    def upload(self, package="hello", architectures=("amd64",), until="uploaded", webhooks="deliver", then="work"):
        key = Key(package, self._next_version(package), "noble")
        self._follow(self._release(key, until, architectures), webhooks, then)

    @rule(
        release=latest,
        architecture=one_of(["amd64", "amd64", "arm64"]),
        status=one_of(["FULLYBUILT", "FULLYBUILT", "FAILEDTOBUILD", "NEEDSBUILD", "BUILDING", "MANUALDEPWAIT"]),
        webhooks=webhooks,
        then=afterwards,
    )
    def build(self, release=0, architecture="amd64", status="FULLYBUILT", webhooks="deliver", then="work"):
        """Any status retries a build that has failed."""
        if key := _pick(self.ppa.sources(), release):
            self._follow(self.ppa.change("build", key, architecture=architecture, status=status), webhooks, then)

    @rule(indexes=st.booleans(), then=afterwards)
    def publish(self, indexes=True, then=None):
        self.ppa.change("publish", indexes=indexes)
        self.wait(MINUTE, then)

    @rule(release=latest, then=afterwards)
    def delete(self, release=0, then=None):
        if key := _pick(self.ppa.active(), release):
            self._follow(self.ppa.change("delete", key), "lose", then)

    @rule(release=latest, to_series=one_of(["noble", *SERIES]), then=afterwards)
    def copy(self, release=0, to_series="noble", then=None):
        """In its own series, this brings back a release that was removed."""
        if key := _pick(self.ppa.sources(), release):
            self.ppa.change("copy", key, to_series=to_series)
            self.wait(11 * MINUTE, then)

    @rule(until=one_of(STEPS), pause=faults("pause"), meanwhile=one_of(["upload", "delete", "delete_job", "approve"]))
    def race(self, until, pause, meanwhile):
        """The leader freezes in mid-pass, the world and the standby move on, and the leader wakes."""
        self.end_jobs()
        self.upload(until=until, then=pause)
        self.work(operator=1)
        self.end_jobs()
        getattr(self, meanwhile)()
        self.work(operator=1)
        self.work(operator=0)

    @rule(release=latest, then=afterwards)
    def copy_back_after_pruning(self, release=0, then="work"):
        if key := _pick(self.ppa.active(), release):
            self.ppa.change("delete", key)
            self.outlast_retention(then)
            self.ppa.change("copy", key)
            self.wait()

    @rule(package=one_of(PACKAGES), then=afterwards)
    def copy_from_another_ppa(self, package="hello", then=None):
        key = Key(package, self._next_version(package), "noble")
        self._release(key, "published", ["amd64"], archive=STAGING)
        self.ppa.change("copy", key, **{"from": STAGING})
        self.wait(11 * MINUTE, then)

    @rule(package=one_of(PACKAGES), webhooks=webhooks, then=afterwards)
    def reject(self, package="hello", webhooks="deliver", then="work"):
        self._follow(self.ppa.change("reject", package=package, version="0.1"), webhooks, then)

    @rule(delivery=st.integers(0, 12), lost_write=one_of([None, False, True]), then=afterwards)
    def deliver_late_or_again(self, delivery=0, lost_write=None, then="work"):
        if chosen := _pick(self.world.deliveries, delivery):
            fault = None if lost_write is None else Fault("timeout", after=lost_write)
            self._run(self.world.deliver(*chosen, fault))
            self._follow([], "lose", then)

    @rule(release=latest, status=one_of(["FULLYBUILT", "FAILEDTOBUILD"]))
    def deliver_a_false_claim(self, release, status):
        if (source := _pick(self.ppa.sources().values(), release)) and source.builds:
            archive = source.archive.path
            payload = {"archive": archive, "build": f"{archive}/+build/{source.builds[0].id}", "status": status}
            event = {"type": "archive:binary-build:0.1", "payload": payload | {"source_package_name": source.name}}
            self._follow([event], "deliver", "work")

    @rule(
        change=st.one_of(
            st.fixed_dictionaries({"stages": stage_sets}),
            st.fixed_dictionaries({"packages": one_of([PACKAGES, PACKAGES[:1], PACKAGES[1:]])}),
            st.fixed_dictionaries({"mode": one_of(["Live", "Live", "Notify", "Shadow"])}),
            st.fixed_dictionaries({"suspend": st.booleans()}),
        ),
        then=afterwards,
    )
    def edit(self, change, then="work"):
        self._run(self.world.apply(self.world.revisions.specs[-1]._replace(**change)))
        self._follow([], "lose", then)

    @rule(then=afterwards)
    def delete_and_apply_again(self, then="work"):
        world = self.world
        self._run(world.kube.delete(PPASubscription.resource, world.namespace, world.name))
        self._follow([], "lose", then)
        self._run(world.apply(world.revisions.specs[-1]))

    @rule(then=afterwards)
    def approve(self, then="work"):
        self._run(self.world.approve())
        self._follow([], "lose", then)

    @rule(how=one_of(["succeed", "succeed", "fail"]), then=afterwards)
    def end_jobs(self, how="succeed", then="work"):
        self._run(self.world.end_jobs(how))
        self._follow([], "lose", then)

    @rule(job=latest, replace=st.booleans())
    def delete_job(self, job=0, replace=False):
        if chosen := _pick(self.world.unfinished_jobs(), job):
            self._run(self.world.delete_job(chosen, replace))

    @rule(time=one_of([MINUTE, 11 * MINUTE, 180 * MINUTE]), then=afterwards)
    def wait(self, time=11 * MINUTE, then="work"):
        self.world.clock.tick(time)
        self._follow([], "lose", then)

    @rule(then=afterwards)
    def outlast_retention(self, then="work"):
        """A process that is frozen for a whole retention period gets killed."""
        for index in [index for index, operator in self.world.operators.items() if operator.is_paused]:
            self._run(self.world.kill(index))
        self.wait(70 * MINUTE)
        self.end_jobs()
        self._run(self.world.expire_jobs())
        self.wait(RETENTION + 180 * MINUTE, then)
        self.wait(70 * MINUTE, then)

    @rule(operator=operators, fault=st.none() | any_fault)
    def work(self, operator=None, fault=None):
        """A paused operator resumes when it is named. Otherwise the other takes over."""
        if operator is None:
            first = self.world.operators.get(0)
            operator = 1 if first and first.is_paused else 0
        self._run(self.world.work(operator, fault))

    @rule(operator=operators, watch_lag=st.integers(1, 12))
    def work_with_stale_watches_and_lists(self, operator, watch_lag):
        self._run(self.world.work(operator, watch_lag=watch_lag))

    @rule(operator=operators)
    def work_with_a_clock_that_stepped_back(self, operator):
        self._run(self.world.work(operator, clock_lag=30 * MINUTE))

    @rule()
    def work_while_launchpad_is_down(self):
        self.ppa.fail_requests(1)
        self.wait()
        self.ppa.fail_requests(0)

    @invariant()
    def promises_are_kept(self):
        self._has_failed = True
        stored = self.world.changes.of(PackageUploadEvent.resource)
        self.world.oracle.check_journal({event["metadata"]["name"] for event in stored})
        self.world.oracle.verify()
        self._has_failed = False

    def teardown(self):
        try:
            if self.world.revisions.specs and not self._has_failed:
                self._run(reckon(self.world))
                self.world.oracle.verify()
        finally:
            self._run(self.world.close())
            self._runner.close()
