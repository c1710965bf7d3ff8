"""The single moves of a history. A number stands for a release, a run or a Job by counting back from the latest."""

import asyncio
from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from model import jobs, people
from model.choices import STEPS, afterwards, any_fault, latest, one_of, operators, stage_sets, steps, webhooks
from model.ppa import STAGING, Key
from model.specs import PACKAGES, RETENTION, Spec
from model.wire import Fault
from model.world import World
from ppaflow.api.subscription import PPASubscription

MINUTE = timedelta(minutes=1)
CHAIN_EVERY = 3


def with_stage(*names):
    """For a rule that would be a wasted step without one of these."""
    return precondition(lambda self: self.world.revisions.specs and set(names) & set(self.spec.names))


def move(**arguments):
    """A rule that leaves every few steps to the chains. Hypothesis has no weights, and moves outnumber them."""
    return lambda method: precondition(lambda self: self.steps % CHAIN_EVERY != 1)(rule(**arguments)(method))


def pick(items, back):
    items = list(items)
    return items[-1 - back % len(items)] if items else None


class Moves(RuleBasedStateMachine):
    def __init__(self, namespace):
        super().__init__()
        self._runner = asyncio.Runner()
        self._run = self._runner.run
        self.world = World(namespace)
        self._run(self.world.open())
        self.ppa = self.world.ppa
        self.steps = 0
        self._versions = dict.fromkeys(PACKAGES, 0)

    @property
    def spec(self):
        return self.world.revisions.specs[-1]

    @initialize(stages=stage_sets(), past=one_of([None, *STEPS]), first=steps, then=afterwards)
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

    @move(
        package=one_of(["hello", *PACKAGES]),
        architectures=one_of([["amd64"], ["amd64", "arm64"]]),
        until=steps,
        webhooks=webhooks,
        then=afterwards,
    )
    def upload(self, package="hello", architectures=("amd64",), until="uploaded", webhooks="deliver", then="work"):
        key = Key(package, self._next_version(package), "noble")
        self._follow(self._release(key, until, architectures), webhooks, then)

    @with_stage("suite")
    @move(until=steps, webhooks=webhooks, then=afterwards)
    def upload_the_set(self, until="built", webhooks="deliver", then="work"):
        self._versions = dict.fromkeys(PACKAGES, max(self._versions.values()))
        self.upload("world", until=until, webhooks=webhooks)
        self.upload("hello", until=until, webhooks=webhooks, then=then)

    @move(
        release=latest,
        architecture=one_of(["amd64", "amd64", "arm64"]),
        status=one_of(["FULLYBUILT", "FULLYBUILT", "FAILEDTOBUILD", "NEEDSBUILD", "BUILDING", "MANUALDEPWAIT"]),
        webhooks=webhooks,
        then=afterwards,
    )
    def build(self, release=0, architecture="amd64", status="FULLYBUILT", webhooks="deliver", then="work"):
        """Any status retries a build that has failed."""
        if key := pick(self.ppa.sources(), release):
            self._follow(self.ppa.change("build", key, architecture=architecture, status=status), webhooks, then)

    @move(indexes=st.booleans(), then=afterwards)
    def publish(self, indexes=True, then=None):
        self.ppa.change("publish", indexes=indexes)
        self.wait(MINUTE, then)

    @move(release=latest, then=afterwards)
    def delete(self, release=0, then=None):
        if key := pick(self.ppa.active(), release):
            self._follow(self.ppa.change("delete", key), "lose", then)

    @move(release=latest, to_series=one_of(["noble", "noble", "jammy"]), then=afterwards)
    def copy(self, release=0, to_series="noble", then=None):
        """In its own series, this brings back a release that was removed."""
        if key := pick(self.ppa.sources(), release):
            self.ppa.change("copy", key, to_series=to_series)
            self.wait(11 * MINUTE, then)

    @move(package=one_of(PACKAGES), then=afterwards)
    def copy_from_another_ppa(self, package="hello", then=None):
        key = Key(package, self._next_version(package), "noble")
        self._release(key, "published", ["amd64"], archive=STAGING)
        self.ppa.change("copy", key, **{"from": STAGING})
        self.wait(11 * MINUTE, then)

    @with_stage("refused")
    @move(package=one_of(PACKAGES), webhooks=webhooks, then=afterwards)
    def reject(self, package="hello", webhooks="deliver", then="work"):
        self._follow(self.ppa.change("reject", package=package, version="0.1"), webhooks, then)

    @move(delivery=one_of(range(13)), lost_write=one_of([None, False, True]), then=afterwards)
    def deliver_late_or_again(self, delivery=0, lost_write=None, then="work"):
        if chosen := pick(self.world.deliveries, delivery):
            fault = None if lost_write is None else Fault("timeout", after=lost_write)
            self._run(self.world.deliver(*chosen, fault))
            self._follow([], "lose", then)

    @move(release=latest, status=one_of(["FULLYBUILT", "FAILEDTOBUILD"]))
    def deliver_a_false_claim(self, release, status):
        if (source := pick(self.ppa.sources().values(), release)) and source.builds:
            archive = source.archive.path
            payload = {"archive": archive, "build": f"{archive}/+build/{source.builds[0].id}", "status": status}
            event = {"type": "archive:binary-build:0.1", "payload": payload | {"source_package_name": source.name}}
            self._follow([event], "deliver", "work")

    @move(
        change=st.one_of(
            st.fixed_dictionaries({"stages": stage_sets()}),
            st.fixed_dictionaries({"packages": one_of([PACKAGES, PACKAGES[:1], PACKAGES[1:]])}),
            st.fixed_dictionaries({"mode": one_of(["Live", "Live", "Notify", "Shadow"])}),
            st.fixed_dictionaries({"suspend": st.booleans()}),
        ),
        then=afterwards,
    )
    def edit(self, change, then="work"):
        self._run(self.world.apply(self.spec._replace(**change)))
        self._follow([], "lose", then)

    @move(then=afterwards)
    def delete_and_apply_again(self, then="work"):
        world = self.world
        self._run(world.kube.delete(PPASubscription.resource, world.namespace, world.name))
        self._follow([], "lose", then)
        self._run(world.apply(self.spec))

    @with_stage("ship")
    @move(approved=one_of([True, True, False]), then=afterwards)
    def approve(self, approved=True, then="work"):
        self._run(people.decide(self.world, approved))
        self._follow([], "lose", then)

    @move(run=latest, then=afterwards)
    def rerun(self, run=0, then="work"):
        if chosen := pick([each for each in people.runs(self.world) if each.phase.final], run):
            self._run(people.rerun(self.world, chosen))
            self._follow([], "lose", then)

    @move(since=one_of([None, 30 * RETENTION]), then=afterwards)
    def backfill(self, since=None, then="work"):
        self._run(people.backfill(self.world, since and self.world.clock() - since))
        self._follow([], "lose", then)

    @move(how=one_of(["succeed", "succeed", "fail"]), then=afterwards)
    def end_jobs(self, how="succeed", then="work"):
        self._run(jobs.end(self.world, how))
        self._follow([], "lose", then)

    @move(job=latest, replace=st.booleans())
    def delete_job(self, job=0, replace=False):
        """None stands for them all."""
        unfinished = jobs.unfinished(self.world)
        for chosen in unfinished if job is None else filter(None, [pick(unfinished, job)]):
            self._run(jobs.delete(self.world, chosen, replace))

    @move(time=one_of([MINUTE, 11 * MINUTE, 180 * MINUTE]), then=afterwards)
    def wait(self, time=11 * MINUTE, then="work"):
        self.ppa.finish_copies()
        self.world.clock.tick(time)
        self._follow([], "lose", then)

    @move(then=afterwards)
    def outlast_retention(self, then="work"):
        """A process that is frozen for a whole retention period gets killed."""
        for index in [index for index, operator in self.world.operators.items() if operator.is_paused]:
            self._run(self.world.kill(index))
        self.wait(70 * MINUTE)
        self.end_jobs()
        self._run(jobs.expire(self.world))
        self.wait(RETENTION + 180 * MINUTE, then)
        self.wait(70 * MINUTE, then)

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
