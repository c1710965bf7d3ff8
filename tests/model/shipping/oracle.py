"""Promise 8, judged at each request: from the Jobs that ended, what people decided, and the simulator's rows."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from model.ppa import Key
from model.promises import context_of, key_of, subjects_of
from model.shipping.groups import Shelf
from model.shipping.pipeline import Pipeline, is_newer


def members_of(run):
    return frozenset(map(key_of, run["spec"].get("members") or run.get("status", {}).get("members", ())))


class Edit(NamedTuple):
    spec: Pipeline | None
    """None if the subscription was deleted."""
    time: datetime
    state: int
    change: int


class Decision(NamedTuple):
    members: frozenset
    destinations: set
    """What the person may have been shown. With kubectl, an edit that no operator has seen leaves that open."""
    approved: bool
    time: datetime
    state: int
    was_tested: bool


@dataclass
class Shipment:
    """A promotion's run that has been Running."""

    began: int
    """The state of the PPA before the pass that last started it."""
    members: frozenset = frozenset()
    destination: str = ""
    sent: set = field(default_factory=set)


class ShippingOracle:
    def __init__(self, world):
        self._world = world
        self._ppa = world.ppa
        self.require = world.oracle.require
        self.edits = []
        self.decisions = {}
        """By the run's name, each in turn."""
        self.passed, self.failed = set(), set()
        """The members of each test that ended so."""
        self.tests = {}
        """The members of each Job that started, by its UID."""
        self.shipments = {}
        """By the run's name."""
        self._running = {}

    @property
    def specs(self):
        return self._world.revisions.specs

    def on_edit(self, spec):
        self._ppa.take_stock()
        self.edits.append(Edit(spec, self._world.clock(), len(self._ppa.states) - 1, len(self._world.changes.log)))

    def on_decision(self, run, destinations, approved):
        members, state = members_of(run), len(self._ppa.states) - 1
        decision = Decision(members, destinations, approved, self._world.clock(), state, self.has_passed(members))
        self.decisions.setdefault(run["metadata"]["name"], []).append(decision)

    def on_job(self, wire, job):
        context, uid = context_of(job), job["metadata"]["uid"]
        members = frozenset(key.release for key in subjects_of(context))
        if uid not in self.tests:
            self._check_brakes(wire, "test", f"The test of {sorted(members)} started")
            if context["run"] not in self._world.oracle.requests:
                self._check_order("tested", members, self.tests.values(), wire.began)
            self.tests[uid] = members
        for condition in job["status"].get("conditions", ()):
            {"Complete": self.passed, "Failed": self.failed}.get(condition["type"], set()).add(members)

    def on_run(self, wire, run):
        name, status = run["metadata"]["name"], run.get("status", {})
        if run["spec"]["stage"] != "ship":
            return
        self._running.pop((wire, name), None)
        if status.get("phase") == "Running":
            self._running[wire, name] = run
            self.shipments.setdefault(name, Shipment(wire.began))
            if not any("requestedAt" in each for each in status.get("copies", ())):
                # It has yet to decide on any request, so it has to look again.
                wire.note_look()
        elif status.get("phase") == "Waiting" and name in self.shipments and not self.shipments[name].sent:
            del self.shipments[name]

    @contextmanager
    def judging(self, wire, path, operation, arguments):
        """Around a request. One that Launchpad refuses changes nothing, and does not count."""
        yield
        key = Key(arguments["source_name"], arguments["version"], arguments["to_series"])
        destination = self._ppa.destination_at(path)
        self._check_brakes(wire, "ship", f"{key} was sent")
        is_there = any(("Deleted", key) not in state for state in self._ppa.states[wire.began :])
        self.require(3, is_there, f"{key} was copied, though deleted.")
        runs = [
            run
            for (writer, _), run in self._running.items()
            if writer is wire
            and any(key_of(each) == key and each.get("requestedAt") for each in run["status"].get("copies", ()))
        ]
        self.require(2, runs, f"{key} was sent unrecorded.")
        for run in runs[-1:]:
            shipment = self.shipments.setdefault(run["metadata"]["name"], Shipment(wire.began))
            if not shipment.sent:
                shipment.members, shipment.destination = members_of(run), destination
                self._check_start(run, shipment)
            is_own = key in shipment.members and destination == shipment.destination
            self.require(8, is_own, f"{key} went to {destination} with {shipment}.")
            shipment.sent.add(key)

    def _check_start(self, run, shipment):
        members, destination, name = shipment.members, shipment.destination, run["metadata"]["name"]
        what, is_asked_for = f"{sorted(members)} went to {destination}", "requestedBy" in run["spec"]
        self.require(8, self._is_whole(members, shipment.began, is_asked_for), f"{what}, and is no whole group.")
        untested = [key for key in sorted(members) if not (self.has_passed([key]) or self._is_from_the_past(key))]
        self.require(8, not untested, f"{what}, though {untested} passed no test.")
        if {(spec.per, spec.test_per, spec.series) for spec in self.specs} == {
            (self.specs[0].per, None, self.specs[0].series)
        }:
            self.require(8, members in self.passed, f"{what}, though they were not tested together.")
        if self.specs[-1].approval:
            last = self.decisions.get(name, [None])[-1]
            self.require(8, last and last.approved, f"{what} without approval.")
            is_same = not last or (last.members == members and destination in last.destinations)
            self.require(
                8, is_same, last and f"{what}, on an approval of {sorted(last.members)} for {last.destinations}."
            )
        if not is_asked_for:
            earlier = (each.sent for each in self.shipments.values() if each.destination == destination)
            self._check_order("sent", members, earlier, shipment.began)

    def _is_whole(self, members, began, is_asked_for):
        """Under any `per` that the stage has had, since a run outlives an edit."""
        for per, series in {(spec.per, spec.series) for spec in self.specs}:
            shelves = [Shelf(state, series) for state in self._ppa.states]
            # A snapshot stays one when later versions come, and a person may ask for the members of an earlier run.
            formed = shelves if per == "Snapshot" or is_asked_for else shelves[began:]
            # A lone release has no group to be replaced in, and goes even if it is superseded.
            is_fixed = is_asked_for or per == "Release"
            is_current = is_fixed or not all(shelf.has_rebuilt(members) for shelf in shelves[began:])
            if is_current and any(members in shelf.groups(per) for shelf in formed):
                return True
        return False

    def has_passed(self, members):
        return all(any(key in each for each in self.passed) for key in members)

    def has_failed(self, key):
        return any(key in each for each in self.failed) and not self.has_passed([key])

    def _is_from_the_past(self, key):
        """In a snapshot, a member from before the horizon counts as passed."""
        has_snapshots = any(spec.per == "Snapshot" for spec in self.specs)
        is_new = self.is_steady(self.built_at(key), but=("suspend", "destination"))
        return has_snapshots and not is_new and not self.has_failed(key)

    def built_at(self, key):
        return min(self._ppa.times["Built (even if superseded)", key], default=self._world.clock())

    def is_steady(self, time, but):
        """Whether the subscription was there by then, and has had no edit since, but of those fields."""
        revisions, final = self._world.revisions, self.specs[-1]
        same = {name: getattr(final, name) for name in but}
        was_deleted = any(
            not one.spec and after.time >= time for one, after in zip(self.edits, self.edits[1:], strict=False)
        )
        is_same = all(spec._replace(**same) == final for spec in revisions.since(time))
        return bool(revisions.at(time)) and is_same and not was_deleted

    def _check_order(self, verb, members, earlier, began):
        newer = {other for each in earlier for other in each if any(is_newer(other, key) for key in members)}
        newer = sorted(key for key in newer if not any(("Deleted", key) in state for state in self._ppa.states[began:]))
        self.require(6, not newer, f"{sorted(members)} was {verb} after {newer}.")

    def _check_brakes(self, wire, stage, what):
        """No read and request are one moment, so a brake that came after the operator's last look is excused."""
        looked = wire.looks.get(asyncio.current_task(), wire.looked)
        seen = max(n for n, edit in enumerate(self.edits) if edit.state <= wire.began or edit.change <= looked)
        is_free = any(edit.spec and not edit.spec.stops(stage) for edit in self.edits[seen:])
        self.require(8, is_free, f"{what} under a brake: {self.edits[seen].spec or 'the subscription is deleted'}.")
