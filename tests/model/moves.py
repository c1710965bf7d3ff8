"""The single moves of a history. A number stands for a release, a run or a Job by counting back from the latest."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition

from model import jobs, people
from model.choices import STEPS, afterwards, latest, one_of, stage_sets, steps, webhooks
from model.common_moves import MINUTE, CommonMoves, move, pick
from model.ppa import STAGING, Key
from model.specs import PACKAGES, RETENTION, Spec
from model.world import World
from ppaflow.api.subscription import PPASubscription


def with_stage(*names):
    """For a rule that would be a wasted step without one of these."""
    return precondition(lambda self: self.world.revisions.specs and set(names) & set(self.spec.names))


class Moves(CommonMoves):
    def __init__(self, namespace):
        super().__init__(World(namespace))
        self._versions = dict.fromkeys(PACKAGES, 0)

    @initialize(stages=stage_sets(), past=one_of([None, *STEPS]), first=steps, then=afterwards)
    def subscribe(self, stages, past=None, first=None, then=None):
        """Hypothesis leaves some rules out of each history, and none should lack a release."""
        if past:
            self.upload(until=past, webhooks="lose", then=None)
        self._run(self.world.apply(Spec(stages)))
        self._run(self.world.work())
        if first:
            self.upload(until=first, then=then)

    def _next_version(self, package):
        self._versions[package] += 1
        return f"{self._versions[package]}.0"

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

    @move(then=afterwards)
    def outlast_retention(self, then="work"):
        self.wait(70 * MINUTE)
        self.end_jobs()
        self._run(jobs.expire(self.world))
        self.wait(RETENTION + 180 * MINUTE, then)
        self.wait(70 * MINUTE, then)
