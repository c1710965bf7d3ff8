"""The state machine of the gates: soak, freeze, a stage's suspend, slots, Replace, cancel, waive and grouped alerts."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from model import jobs
from model.choices import afterwards, faults_in_a_start, latest, one_of, webhooks
from model.common_moves import MINUTE, CommonMoves, move, pick
from model.gates import people
from model.gates.pipeline import SERIES, SOAK, Pipeline, is_frozen, next_change
from model.gates.reckoning import check_at_rest, reckon
from model.gates.world import GatedWorld
from model.people import runs
from model.ppa import Key
from model.specs import PACKAGES

SETTINGS = {
    "slots": one_of([1, 2, None]),
    "order": one_of(["Replace", "Versions"]),
    "soak": one_of([True, True, False]),
    "freeze": one_of([True, True, False]),
    "suspend": one_of([False, False, False, True]),
}
MEANWHILE = {
    "upload": lambda state: state.upload(then=None),
    "upload the other": lambda state: state.upload("world", then=None),
    "cancel": lambda state: state.cancel(then=None),
    "cancel an earlier run": lambda state: state.cancel(1, then=None),
    "waive": lambda state: state.waive(then=None),
    "suspend": lambda state: state.edit({"suspend": not state.spec.suspend}, then=None),
    "end Jobs": lambda state: state.end_jobs(then=None),
    "freeze or thaw": lambda state: state.pass_a_midnight(then=None),
    "restart": lambda state: state.restart(),
    "work": lambda state: state.work(),
}

meanwhile = st.lists(one_of([*MEANWHILE, "work", "work", "waive"]), min_size=1, max_size=3)
outcomes = one_of(["succeed", "succeed", "fail"])
cuts = faults_in_a_start("crash", "pause", "timeout")


class Gates(CommonMoves):
    STEPS = 8
    # A soak and a freeze are as right as the operator's clock.
    work_with_a_clock_that_stepped_back = None

    def __init__(self, namespace):
        super().__init__(GatedWorld(namespace))
        self._numbers = Counter()

    @initialize(pipeline=st.builds(Pipeline, **SETTINGS, alert_per=one_of(["Snapshot", "Version", "Set"])))
    def subscribe(self, pipeline):
        self._run(self.world.apply(pipeline))
        self._run(self.world.work())

    @move(package=one_of(["hello", *PACKAGES]), webhooks=webhooks, then=afterwards)
    def upload(self, package="hello", webhooks="deliver", then="work"):
        self._numbers[package] += 1
        key = Key(package, f"{self._numbers[package]}.0", "noble")
        self._follow(self._release(key, "published", ["amd64"]), webhooks, then)

    @move(series=one_of(list(SERIES)), webhooks=webhooks, then=afterwards)
    def upload_half_a_pair(self, series="noble", webhooks="deliver", then="work"):
        self._numbers[series] += 1
        key = Key(f"pair{self._numbers[series]}", SERIES[series], series)
        self._follow(self._release(key, "published", ["amd64"]), webhooks, then)

    @move(how=outcomes, package=one_of([None, *PACKAGES]), then=afterwards)
    def end_jobs(self, how="succeed", package=None, then="work"):
        self._run(jobs.end(self.world, how, lambda context: package in (None, context["package"])))
        self._follow([], "lose", then)

    @move(change=st.one_of(st.fixed_dictionaries({name: each}) for name, each in SETTINGS.items()), then=afterwards)
    def edit(self, change, then="work"):
        self._run(self.world.apply(self.spec._replace(**change)))
        self._follow([], "lose", then)

    @move(run=latest, then=afterwards)
    def waive(self, run=0, then="work"):
        reasons = ("Soaking", "Frozen", "NeedFailed", "WaitingForMembers")
        if chosen := pick([each for each in runs(self.world) if each.status.reason in reasons], run):
            self._run(people.waive(self.world, chosen))
        self._follow([], "lose", then)

    @move(run=latest, then=afterwards)
    def cancel(self, run=0, then="work"):
        unfinished = [each for each in runs(self.world) if not each.phase.final and each.spec.stage != "alert"]
        if chosen := pick(sorted(unfinished, key=lambda each: each.phase == "Running"), run):
            self._run(people.cancel(self.world, chosen))
        self._follow([], "lose", then)

    @move(by=one_of([MINUTE, -MINUTE]), then=afterwards)
    def pass_a_midnight(self, by=MINUTE, then="work"):
        """Or comes close to it. A freeze begins or ends there."""
        now = self.world.clock()
        self.wait(max(next_change(now) + by - now, MINUTE), then)

    @move()
    def restart(self):
        for index in list(self.world.operators):
            self._run(self.world.kill(index))
        self.work()

    @move()
    def rest(self):
        self._run(check_at_rest(self.world))

    def _let_pass(self, changes):
        for change in changes:
            MEANWHILE[change](self)

    def _test(self, how):
        self.rest()
        self.end_jobs()
        self.upload()
        self.end_jobs(how, "hello")

    @rule(how=outcomes, changes=meanwhile, time=one_of([SOAK - MINUTE, SOAK + MINUTE]), then=afterwards)
    def soak(self, how="succeed", changes=(), time=SOAK + MINUTE, then="work"):
        self._test(how)
        self._let_pass(changes)
        self.wait(time, then)

    @rule(is_waived=st.booleans(), changes=meanwhile, then=afterwards)
    def freeze(self, is_waived, changes, then):
        """A suspension may keep a waived run until the next freeze."""
        if not is_frozen(self.world.clock()):
            self.pass_a_midnight()
        self._test("succeed")
        if is_waived:
            self.waive(then=None)
        self._let_pass(changes)
        self.pass_a_midnight(then=then)

    @rule(changes=meanwhile, fault=cuts, later=meanwhile)
    def cut_a_gated_start_short(self, changes, fault, later):
        self._test("succeed")
        self._let_pass(changes)
        self.wait(SOAK, then=None)
        if is_frozen(self.world.clock()):
            self.pass_a_midnight(then=None)
        self.work(fault=fault)
        self._let_pass(later)
        self.rest()

    @rule(then=afterwards, changes=meanwhile, how=outcomes)
    def crowd(self, then, changes, how):
        """More is ready than there are slots, and a newer version comes for a Job that runs."""
        self.upload()
        self.upload("world")
        self.upload(then=then)
        self._let_pass(changes)
        self.end_jobs(how, "world")
        self.wait(MINUTE)
        self.end_jobs(how)

    @rule(changes=meanwhile, is_completed=st.booleans(), then=afterwards)
    def go_without_a_series(self, changes=(), is_completed=False, then="work"):
        self.upload_half_a_pair()
        self.wait(MINUTE)
        self._let_pass(changes)
        self.waive(then=then)
        if is_completed:
            self.upload_half_a_pair("jammy")

    @invariant()
    def jobs_stop_only_when_asked(self):
        self.world.gates.check_stopped_jobs()

    def reckon(self):
        return reckon(self.world)

    def starts(self):
        gates = self.world.gates
        yield from (job.stage for job in gates.jobs.values())
        yield from ("alert" for _ in set(gates.alerts.values()))
        ran = {job.run for job in gates.jobs.values()}
        yield from (f"past {reason}" for name, reason in gates.waivers if name in ran)
        yield from ("then stopped" for job in gates.jobs.values() if not job.ended)
