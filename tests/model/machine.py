"""The state machine: the single moves, the chains of them that chance would seldom make, and the invariant.

A chain fixes only a shape, such as "stop a start, change something, go on". What fills the shape is drawn.
"""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from model.choices import afterwards, any_fault, faults_in_a_start, latest, one_of, webhooks
from model.common_moves import MINUTE, pick
from model.moves import Moves, with_stage
from model.reckoning import check_untouched, reckon
from model.specs import NOTIFYING, PACKAGES, RETRY_LIMIT
from model.wire import LASTING, LastingFault

MEANWHILE = {
    "delete": lambda state: state.delete(),
    "replace Jobs": lambda state: state.delete_job(None, replace=True),
    "delete a Job": lambda state: state.delete_job(),
    "upload": lambda state: state.occasion(webhooks="lose", then=None),
    "fail again": lambda state: state.build(status="FAILEDTOBUILD", webhooks="lose", then=None),
    "end Jobs": lambda state: state.end_jobs(then=None),
    "wait": lambda state: state.wait(MINUTE, then=None),
    "backfill": lambda state: state.backfill(then=None),
    "rerun": lambda state: state.rerun(then=None),
}
"""What may happen while the operator is not looking."""
meanwhile = st.lists(one_of([*MEANWHILE, *["delete", "replace Jobs"] * 2]), min_size=1, max_size=3)


class Promises(Moves):
    STEPS = 12

    def occasion(self, webhooks="deliver", then="work"):
        """A new release that gives the stages something to start."""
        if self.spec.stages & {"retry", *NOTIFYING} and len(self.ppa.sources()) % 2:
            self.upload(then=None)
            self.build(status="FAILEDTOBUILD", webhooks=webhooks, then=None)
            self.wait(MINUTE, then)
        elif "stuck" in self.spec.stages and len(self.ppa.sources()) % 2:
            self.upload(then=None)
            self.build(status="MANUALDEPWAIT", then=None)
            self.wait(3 * MINUTE, then)
        elif "suite" in self.spec.stages:
            self.upload_the_set("published", webhooks, then)
        else:
            self.upload(until="published", webhooks=webhooks, then=then)

    def _clear_the_lanes(self):
        for index in [index for index, operator in self.world.operators.items() if operator.is_paused]:
            self.work(index)
        self.wait(MINUTE, then=None)
        self.approve(then=None)
        self.end_jobs()

    def _let_pass(self, changes):
        for change in changes:
            MEANWHILE[change](self)

    @rule(pause=faults_in_a_start("pause"), changes=meanwhile, then=one_of([None, "work"]))
    def race(self, pause, changes, then=None):
        """The leader freezes in a start, the standby takes over, the world moves on, and the leader wakes."""
        self._clear_the_lanes()
        self.occasion(then=pause)
        self.work(operator=1)
        self._let_pass(changes)
        if then:
            self.work(operator=1)
        self.work(operator=0)

    @rule(fault=faults_in_a_start("crash", "crash", "timeout"), changes=meanwhile, then=afterwards)
    def cut_a_start_short(self, fault, changes, then="work"):
        self._clear_the_lanes()
        self.occasion(then=fault)
        self._let_pass(changes)
        self.wait(MINUTE, then)

    @rule(suspend=st.booleans(), changes=meanwhile, fault=st.none() | any_fault)
    def keep_runs_waiting(self, suspend, changes, fault=None):
        """For their turn, an approval or the end of a suspension."""
        if suspend:
            self.edit({"suspend": True}, then=None)
        self.occasion()
        self._let_pass(changes)
        self.edit({"suspend": False}, then=None)
        self.approve(then=None)
        self.end_jobs(then=fault or "work")

    @rule(release=latest, prune=one_of([True, True, False]), then=afterwards)
    def delete_and_copy_back(self, release=0, prune=True, then="work"):
        if key := pick(self.ppa.active(), release):
            self.ppa.change("delete", key)
            if prune:
                self.outlast_retention(then)
            self.wait()
            self.ppa.change("copy", key)
            self.publish(then="work")
            self.wait()

    @rule(package=one_of(PACKAGES), request=one_of(LASTING), webhooks=webhooks, then=afterwards)
    def outlast_a_fault(self, package, request, webhooks="deliver", then="work"):
        """The other package has to finish meanwhile, and this one afterwards."""
        self.world.changes.lasting = LastingFault(package, request)
        for each in PACKAGES:
            self.upload(each, until="published", webhooks=webhooks, then=None)
        self.wait(MINUTE, then)
        self._run(check_untouched(self.world))
        self.world.changes.lasting = None

    @with_stage("ask", "mourn")
    @rule(how=one_of(["succeed", "fail"]), then=afterwards, changes=meanwhile)
    def give_cause(self, how, then, changes):
        """A Job that succeeds leaves the next stage awaiting approval."""
        self._clear_the_lanes()
        self.occasion()
        self.end_jobs(how, then)
        self._let_pass(changes)
        self.wait(MINUTE)

    @with_stage("retry", *NOTIFYING)
    @rule(rounds=st.lists(st.tuples(webhooks, afterwards), min_size=RETRY_LIMIT, max_size=RETRY_LIMIT + 2))
    def keep_failing(self, rounds):
        self.upload(architectures=["amd64", "arm64"], then=None)
        for how, then in rounds:
            self.build(status="FAILEDTOBUILD", webhooks=how)
            self.wait(11 * MINUTE, then)

    def reckon(self):
        return reckon(self.world)

    def starts(self):
        oracle = self.world.oracle
        yield from (stage for stage, _ in (*oracle.started, *self.world.causes.started))
        yield from ("rerun" if each.is_rerun else "backfill" for each in oracle.requests.values() if each.identity)
