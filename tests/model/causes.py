"""Judging `StageFailed` and `ApprovalPending`, whose triggers are other runs and not the PPA."""

from datetime import datetime
from typing import NamedTuple

from model.promises import key_of


class Cause(NamedTuple):
    uid: str
    keys: list
    time: datetime


class Causes:
    def __init__(self, oracle):
        self._oracle = oracle
        self._causes = {}
        """By the stage that it gives work to, and the name of its run."""
        self._resolved = set()
        self.started = {}
        """The Job's UID, for each stage and cause, or for each run that a person asked for."""

    def on_run(self, run):
        spec, status, name = run["spec"], run.get("status", {}), run["metadata"]["name"]
        keys = [key_of(spec | member) for member in status.get("members") or [{}]]

        def note(stage, field):
            self._causes[stage, name] = Cause(run["metadata"]["uid"], keys, datetime.fromisoformat(status[field]))

        if status.get("phase") in ("Failed", "Lost") and spec["stage"] != "mourn":
            note("mourn", "finishedAt")
        if status.get("reason") == "AwaitingApproval" and "approval" not in spec:
            note("ask", "pendingSince")
        elif ("ask", name) in self._causes:
            self._resolved.add(("ask", name))

    def on_start(self, context, identity):
        oracle, stage, name = self._oracle, context["stage"], context["cause"]
        cause = self._causes.get((stage, name))
        oracle.require(3, cause, f"{stage} started for {name}, which gave it no cause.")
        if not cause:
            return
        is_asked_for = context["run"] in oracle.requests
        first = self.started.setdefault((stage, context["run"] if is_asked_for else cause.uid), identity)
        oracle.require(2, first == identity, f"{stage} started twice for {name}.")
        is_new = any(oracle.revisions.could_run(stage, key.package, cause.time) for key in cause.keys)
        oracle.require(5, is_new or is_asked_for, f"{stage} started for {name}, which it did not select at the time.")

    def check(self):
        oracle = self._oracle
        for (stage, name), cause in self._causes.items():
            is_due = all(oracle.revisions.must_run(stage, key.package, cause.time) for key in cause.keys)
            is_excused = (stage, name) in self._resolved or any((stage, key) in oracle.destroyed for key in cause.keys)
            has_started = (stage, cause.uid) in self.started
            oracle.require(4, has_started or is_excused or not is_due, f"{stage} never started for {name}.")
