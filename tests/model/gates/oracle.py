"""The gates, judged at each start: from the Jobs, the clock, the edits, and what people wrote on the runs."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta

from model.gates.pipeline import SERIES, SOAK, is_frozen, next_change
from model.promises import context_of, key_of, subjects_of
from ppaflow.kube import JOBS

LONGEST_GATHERING = timedelta(minutes=15)


@dataclass
class Job:
    run: str
    stage: str
    keys: list
    began: datetime
    ended: datetime | None = None
    has_failed: bool = False

    @property
    def key(self):
        return self.keys[0]

    def __str__(self):
        return f"{self.stage} of {self.keys}"


class GateOracle:
    def __init__(self, world):
        self._world, self._ppa, self._clock = world, world.ppa, world.clock
        self.require = world.oracle.require
        self.specs = world.revisions.specs
        self.edited_at = []
        self.jobs = {}
        """Those that have started, by UID."""
        self.runs = {}
        """As stored, by name."""
        self.waivers = {}
        """For each run's name and reason, when people waived that."""
        self.cancelled = {}
        """For each run's name, its phase when a person cancelled it."""
        self.alerts = {}
        """For each failed run's name, the Idempotency-Key of the message about it."""
        self.overtaken = set()
        """The wires of operators that have lived while another wrote. Only the Lease keeps their counts right."""
        self._admitted_under = {}

    def on_run(self, wire, run):
        name = run["metadata"]["name"]
        was_running = name in self.runs and self.runs[name]["status"]["phase"] == "Running"
        self.runs[name] = run
        if run["status"]["phase"] == "Running" and not was_running:
            specs = self._in_force(wire)
            self._admitted_under[name] = specs if self.is_alone(wire) else [e._replace(slots=None) for e in specs]

    def on_job(self, wire, body):
        context, uid = context_of(body), body["metadata"]["uid"]
        if uid not in self.jobs:
            job = Job(context["run"], context["stage"], subjects_of(context), self._clock())
            self._check_start(wire, job)
            {"test": self._check_test, "gated": self._check_gated, "group": self._check_group}[job.stage](wire, job)
            self.jobs[uid] = job
        if conditions := body["status"].get("conditions"):
            job = self.jobs[uid]
            job.ended, job.has_failed = job.ended or self._clock(), conditions[-1]["type"] == "Failed"

    def on_alert(self, context, identity):
        causes, place = self.runs[context["run"]]["status"]["causes"], set()
        for name in causes:
            job = next((each for each in self.jobs.values() if each.run == name and each.has_failed), None)
            self.require("alert", job, f"There was an alert about {name}, whose Job did not fail.")
            self.require("alert", self.alerts.setdefault(name, identity) == identity, f"{name} was in two alerts.")
            if job:
                self.require("alert", job.key in subjects_of(context), f"The alert about {name} does not name it.")
                place.add(self._place(job))
                self._check_gathering(job, causes)
        self.require("alert", len(place) < 2, f"One alert was about several groups: {place}.")

    def check_stopped_jobs(self):
        stored = self._stored_jobs()
        for job in (each for uid, each in self.jobs.items() if uid not in stored and not each.ended):
            may_replace = job.stage == "test" and any(spec.order == "Replace" for spec in self.specs)
            is_asked = job.run in self.cancelled or (may_replace and self.newer(job.key))
            self.require("order", is_asked, f"The Job for {job} was stopped, and nobody asked for that.")

    def running(self):
        stored = self._stored_jobs()
        return [job for uid, job in self.jobs.items() if uid in stored and not job.ended]

    def job_of(self, stage, key):
        return next((job for job in self.jobs.values() if job.stage == stage and key in job.keys), None)

    def run_of(self, stage, key):
        runs = (run for run in self.runs.values() if run["spec"]["stage"] == stage)
        return next((run for run in runs if key_of(run["spec"]) == key), None)

    def newer(self, key):
        return [other for other in self._ppa.sources() if self._ppa.is_newer(other, key)]

    def is_alone(self, wire):
        return wire not in self.overtaken and not wire.has_lagged

    def _stored_jobs(self):
        return {body["metadata"]["uid"] for body in self._world.changes.of(JOBS)}

    def _in_force(self, wire):
        """An edit counts from the operator's next pass, or with a lagging watch from when it sees it."""
        (operator,) = (each for each in self._world.operators.values() if each.wire is wire)
        return self.specs[operator.revision if wire.cache_lag else bisect_right(self.edited_at, wire.began_at) - 1 :]

    def _check_start(self, wire, job):
        is_first = all((each.stage, each.keys) != (job.stage, job.keys) for each in self.jobs.values())
        self.require(2, is_first, f"{job} started twice.")
        self.require("cancel", self.cancelled.get(job.run) != "Waiting", f"{job} started, though it was cancelled.")
        running = len(self.running())
        has_slot = any(not spec.slots or running < spec.slots for spec in self._admitted_under[job.run])
        self.require("slots", has_slot or not self.is_alone(wire), f"{job} started beside {running} other Jobs.")

    def _check_test(self, wire, job):
        for newer in self.newer(job.key):
            is_gone = any(("Deleted", newer) in state for state in self._ppa.states[wire.began :])
            self.require(6, is_gone or not self.job_of("test", newer), f"{job} started after {newer}.")
        for other in self.running():
            is_rival = other.stage == "test" and other.key.package == job.key.package
            self.require("order", not is_rival, f"{job} started while {other} ran.")

    def _check_gated(self, wire, job):
        test, now, specs = self.job_of("test", job.key), self._clock(), self._in_force(wire)
        has_passed = test and test.ended and (not test.has_failed or (job.run, "NeedFailed") in self.waivers)
        self.require("waive", has_passed, f"{job} started, though its test had not passed and nobody waived that.")
        if has_passed and all(spec.soak for spec in self._admitted_under[job.run]):
            has_soaked = now >= test.ended + SOAK or (job.run, "Soaking") in self.waivers
            self.require("soak", has_soaked, f"{job} started {now - test.ended} after its test.")
        self.require("suspend", not all(spec.suspend for spec in specs), f"{job} started while it was suspended.")
        if (
            all(spec.freeze for spec in specs)
            and is_frozen(wire.began_at)
            and now < (end := next_change(wire.began_at))
        ):
            is_waived = any(next_change(time) == end for time in self.waivers.get((job.run, "Frozen"), ()))
            self.require("freeze", is_waived, f"{job} started at {now}, in a freeze.")

    def _check_group(self, wire, job):
        is_whole = len(job.keys) == len(SERIES) or (job.run, "WaitingForMembers") in self.waivers
        has_lost_one = any(fact == "Deleted" and key.package == job.key.package for fact, key in self._ppa.states[-1])
        self.require("waive", is_whole or has_lost_one, f"{job} started without a series, and nobody waived that.")

    def _check_gathering(self, job, causes):
        """A message waits a while for the stage's other Jobs in its group."""
        wires = [each.wire for each in self._world.operators.values()]
        first = min(each.ended for each in self.jobs.values() if each.run in causes and each.ended)
        if all(map(self.is_alone, wires)) and self._clock() < first + LONGEST_GATHERING:
            for other in self.running():
                is_kin = other.stage == job.stage and self._place(other) == self._place(job) and other.began <= first
                self.require("alert", not is_kin, f"The alert about {job} did not wait for {other}.")

    def _place(self, job):
        return {"Version": job.key, "Set": job.key.version, "Snapshot": None}[self.specs[0].alert_per]
