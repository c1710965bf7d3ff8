"""Builders for releases and stages, and a ledger in memory that applies decisions as the operator does."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from ppaflow.api.release import Build, Release, ReleaseKey, Source
from ppaflow.api.run import Approval, RunKey, RunPhase, Waiver
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.base.names import DONE_LABEL
from ppaflow.model.series import Series, SeriesTable
from ppaflow.model.states import BUILD_STATES, Outcome
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.facts import Facts, History, listing_of
from ppaflow.rules.gates.waivers import waivable
from ppaflow.rules.plan import decide, new_run, repeat_name
from ppaflow.rules.progress import attempt_of
from ppaflow.rules.state import State, with_horizons

ARCHIVE = "ppa:acme/nightly"
NUMBERS = {"focal": "20.04", "jammy": "22.04", "noble": "24.04", "oracular": "24.10", "questing": "25.10"}
SERIES = SeriesTable(
    Series(name, number, name != "oracular", name != "oracular")
    for name, number in (NUMBERS | {"resolute": "26.04"}).items()
)
NOTIFY = {"notify": {"urlSecretRef": {"name": "chat", "key": "url"}}}
PROMOTE = {"promote": {"archive": "ppa:acme/stable"}}


def at(minute):
    """The subscription is made at minute 0."""
    return datetime(2026, 6, 1, 12, tzinfo=UTC) + timedelta(minutes=minute)


def build(architecture="amd64", state="FULLYBUILT", ended=10, **more):
    title, outcome = BUILD_STATES[state][:2]
    times = {} if outcome is Outcome.PENDING or ended is None else {"started_at": at(ended - 1), "built_at": at(ended)}
    made = Build(id=1, architecture=architecture, state=title, **times, **more)
    return made.but(can_retry=True, failures=(attempt_of(made),)) if outcome is Outcome.FAILED else made


def building(architecture="amd64"):
    return build(architecture, "BUILDING")


def failed(architecture="amd64", ended=10):
    return build(architecture, "FAILEDTOBUILD", ended)


def listed(architecture="amd64", published=20):
    return build(architecture, published_at=at(published), installable=True)


def release(*builds, version="1.0", series="noble", package="hello", status="Published", accepted=1, **more):
    source = Source(
        id=1,
        status=status,
        created_at=at(accepted),
        published_at=None if status == "Pending" else at(accepted + 1),
        removed_at=at(30) if status in ("Superseded", "Deleted") else None,
    )
    return Release(key=ReleaseKey(package, version, series), source=source, builds=builds, **more)


def stage(name="smoke", when="Built", **more):
    action = {} if more.keys() & {"notify", "promote", "retryBuild"} else {"job": {"spec": {}}}
    return {"name": name, "when": when, **action, **more}


def after(*needs, name="ship", **more):
    return stage(name, None, needs=needs, **more)


def pipeline(*stages, series=SERIES, **spec):
    defaults = {"archive": ARCHIVE, "mode": "Live", "credentialsSecretRef": {"name": "lp", "key": "credentials"}}
    return compile_pipeline(SubscriptionSpec.model_validate(defaults | spec | {"stages": stages}), series)


class Bench:
    def __init__(self, *stages, **spec):
        self.now = at(0)
        self.state = State(subscription="sub", archive=ARCHIVE, uid="1", retention=timedelta(1), started_at=at(0))
        self.histories = defaultdict(History)
        self.launchpad = {}
        self.blocked = {}
        self.held = set()
        self.started = []
        self.writes = []
        self.edit(*stages, **spec)
        self.now = at(60)

    def edit(self, *stages, **spec):
        self.pipeline = pipeline(*stages, **spec)
        self.state = with_horizons(self.state, self.pipeline, self.now)
        return self

    def unseen(self, *releases):
        """Changes Launchpad, and tells nobody."""
        self.launchpad |= {each.key: each for each in releases}
        return self

    def see(self, *releases, notices=()):
        """Decides in rounds until nothing changes."""
        self.unseen(*releases)
        keys = [*(each.key for each in releases), *self.held]
        fresh, wanted = set(), {each.key for each in releases}
        for _ in range(20):
            listings = {key for key in self.launchpad if {listing_of(None), listing_of(key.package)} & wanted}
            news = {key for key in listings if self.histories[key.package].releases.get(key) != self.launchpad[key]}
            wanted |= news
            keys += news
            for key in wanted & self.launchpad.keys():
                self.histories[key.package].releases[key] = self.launchpad[key]
            fresh |= wanted
            ended = [run for run in self.runs() if run.phase.final and not run.done]
            facts = Facts(self.pipeline, self.state, SERIES, self.histories, self.now, fresh, (), self.blocked)
            self.plan = decide(facts, "release", list(self.histories), keys, notices)
            wanted, self.held = self.plan.recheck, self.plan.timed
            for run in ended if not wanted else ():
                self.store(run.but(metadata=run.metadata.but(labels={DONE_LABEL: "true"})))
            for run, status, start in self.plan.changes:
                self.writes.append(run.spec.stage)
                if start:
                    status = status.but(phase=RunPhase.RUNNING, reason="Running", started_at=self.now)
                    self.started.append(f"{run.spec.stage} {run.key.subject}")
                self.store(run.with_status(status).but(metadata=run.metadata.but(labels=None)))
            if not (wanted or self.plan.changes):
                return self
        raise AssertionError("the decision never settled")

    def wait(self, **time):
        self.now += timedelta(**time)
        return self.see()

    def store(self, run):
        self.histories[run.spec.package].add_run(run)

    def runs(self, stage=None, **spec):
        runs = (run for history in self.histories.values() for run in history.runs.values())
        chosen = (run for run in runs if stage in (None, run.spec.stage))
        return [run for run in chosen if all(getattr(run.spec, name) == value for name, value in spec.items())]

    def run(self, stage=None, **spec):
        (run,) = self.runs(stage, **spec)
        return run

    def reasons(self, stage=None):
        return [run.status.reason for run in self.runs(stage)]

    def finish(self, stage=None, phase="Succeeded", **spec):
        running = [run for run in self.runs(stage, **spec) if run.phase is RunPhase.RUNNING]
        assert running
        for run in running:
            self.store(run.but(status=run.status.but(phase=RunPhase(phase), reason=phase, finished_at=self.now)))
        return self.see()

    def approve(self, stage=None, approved=True, **spec):
        (run,) = (each for each in self.runs(stage, **spec) if each.phase is RunPhase.WAITING)
        self.store(run.but(spec=run.spec.but(approval=Approval(by="ada", approved=approved))))
        return self.see()

    def waive(self, stage=None, *passes, **spec):
        """By default, what holds it."""
        (run,) = (each for each in self.runs(stage, **spec) if each.phase is RunPhase.WAITING)
        waiver = Waiver(by="ada", reason="urgent", passes=passes or [waivable(run)])
        self.store(run.but(spec=run.spec.but(waivers=(*(run.spec.waivers or ()), waiver))))
        return self.see()

    def request(self, *key, trigger=None, **more):
        """A rerun or a backfill."""
        self.now += timedelta(seconds=1)
        run = new_run("sub", "release", ARCHIVE, trigger, RunKey(*key, **more))
        name = repeat_name(run.name, [each.name for each in self.histories[run.key.package].runs_of(run.key)])
        self.store(run.but(metadata=run.metadata.but(name=name), spec=run.spec.but(requested_by="ada")))
        return self.see()
