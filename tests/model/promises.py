"""The promises, judged from the simulator's rows and the API server's objects alone."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from model.ppa import Key, even_if_superseded
from model.specs import GROUPED, NOTIFYING, ORDERED, RETENTION, RETRY_LIMIT, STAGES


class Broken(AssertionError):
    def __init__(self, promise, message):
        """`promise` is its number, or the name of a gate."""
        super().__init__(f"Promise {promise}: {message}" if isinstance(promise, int) else f"{promise}: {message}")
        self.promise = promise


class Start(NamedTuple):
    stage: str
    keys: list
    run: str
    identity: str
    """The Job's UID, the notification's Idempotency-Key, or the UID of the run that wrote to Launchpad."""
    began: int
    """The state of the PPA when the operator's pass began, since no read and write are one moment."""
    is_whole_set: bool = False

    @classmethod
    def of(cls, context, identity, began):
        return cls(context["stage"], subjects_of(context), context["run"], identity, began, not context["package"])


@dataclass
class Request:
    """A person's rerun or backfill."""

    stage: str
    key: Key
    time: datetime
    state: int
    is_rerun: bool
    identity: str | None = None


def context_of(job):
    variables = job["spec"]["template"]["spec"]["containers"][0]["env"]
    return json.loads(next(each["value"] for each in variables if each["name"] == "PPAFLOW_CONTEXT"))


def key_of(fields):
    """A rejected upload is known by its ID, which stands where a release's version would."""
    if upload := fields.get("upload"):
        return Key(fields["package"], upload, "")
    key = Key(*(fields.get(name) or "" for name in Key._fields))
    return key._replace(attempt=key.attempt and datetime.fromisoformat(key.attempt).isoformat())


def subjects_of(context):
    return [key_of(context | member) for member in context["members"] or [{}]]


class Oracle:
    """What has started, and whether it should have. `Debts` says what should have started and has not."""

    def __init__(self, ppa, revisions, clock):
        self.ppa = ppa
        self.revisions = revisions
        self.clock = clock
        self.broken = []
        self.started = {}
        """For each (stage, key), the identity of its first start."""
        self.requests = {}
        """By the name of the run."""
        self.acknowledged = {}
        self.rejections = defaultdict(set)
        self.retries_begun = defaultdict(set)
        """For each build, the runs that set out to retry it. Each uses up a retry, even if it then finds no need."""
        self.copies_given_up = set()
        """Releases whose promotion failed for a good reason: its deadline, or a deletion."""
        self.groups = {}
        """What started for each stage and its exact members."""
        self.succeeded = set()
        self.approved = set()
        self.approved_runs = set()
        self.destroyed = set()
        """A person deleted its Job, and only a person runs it again."""

    def verify(self):
        if self.broken:
            raise self.broken[0]

    def require(self, promise, is_kept, message):
        """Raised later: the operator's own code is on the stack, and would catch it."""
        if not is_kept:
            self.broken.append(Broken(promise, message))

    def on_start(self, start):
        stage, request = start.stage, self.requests.get(start.run)
        known = [request.identity] if request else [self.started.get((stage, key)) for key in start.keys]
        if set(known) == {start.identity} or self.groups.get((stage, *start.keys)) == start.identity:
            return
        fact = STAGES[stage].fact
        fact = even_if_superseded(fact) if request or stage == "ship" else fact
        states = self.ppa.states[start.began :]
        if stage == "late" and not request and self._may_await_its_group(start.keys[0], states):
            self.require(2, (stage, start.keys[0]) not in self.started, f"{start.run} started twice.")
            self.started[stage, start.keys[0]] = start.identity
            return
        for key in start.keys:
            holds = key in self.rejections or any((fact, key) in state for state in states)
            self.require(3, holds, f"{stage} started for {key}, but Launchpad does not show {fact}.")
        if stage == "ship":
            self.require(3, start.run in self.approved_runs, f"{start.run} started, though nobody approved it.")
        if stage == "mended":
            self.require(3, self.ppa.has_failed_up_to(start.keys[0]), f"{start.run} started, though nothing failed.")
        if request:
            self._check_requested(start, request)
        else:
            self._check_unasked(start, fact, states)
        for key in start.keys:
            self.started.setdefault((stage, key), start.identity)

    def _may_await_its_group(self, key, states):
        """A published release stalls too, while a stage has no run for its group."""
        groups = {name for spec in self.revisions.specs for name in spec.names if name in GROUPED}
        is_published = any(("Published", key) in state for state in states)
        return is_published and any((name, key) not in self.started for name in groups)

    def _check_requested(self, start, request):
        self.require(2, request.identity is None, f"{start.run}, which a person asked for, started twice.")
        request.identity = start.identity
        for key in [] if request.is_rerun else start.keys:
            is_first = (start.stage, key) not in self.started or self.may_be_pruned(key)
            self.require(2, is_first, f"A backfill repeated {start.stage} for {key}.")

    def _check_unasked(self, start, fact, states):
        stage, keys = start.stage, start.keys
        # A group with other members gets a run of its own, unless it has only lost some since it succeeded.
        is_new_group = stage in GROUPED and (stage, *keys) not in self.groups
        is_new_group &= not all((stage, key) in self.succeeded for key in keys)
        if stage in GROUPED:
            self.groups[stage, *keys] = start.identity
        for key in keys:
            self.require(2, is_new_group or (stage, key) not in self.started, f"{stage} started twice for {key}.")
            for newer in self.newer_started(stage, key):
                is_gone = any(("Deleted", newer.release) in state for state in states) or self.may_be_pruned(newer)
                self.require(6, is_gone, f"{stage} started for {key} after {newer}.")
        times = [(key.package, time) for key in keys for time in self.times(fact, key)]
        is_new = any(self.revisions.could_run(stage, *each) for each in times)
        self.require(5, is_new, f"{stage} started for {keys}, which it did not select when that happened.")
        if start.is_whole_set and times:
            specs = self.revisions.since(min(time for _, time in times))
            is_whole = any({key.package for key in keys}.issuperset(spec.packages) for spec in specs)
            self.require(3, is_whole, f"{stage} started for {keys}, without the rest of the set.")
        if stage in NOTIFYING:
            failures = {key for state in states for name, key in state if name == "AttemptFailed"}
            own = [key for key in failures if keys[0] in (key, key.release)]
            self.require(3, not all(map(self._awaits_retry, own)), f"{stage} started for {keys} with a retry left.")

    def _awaits_retry(self, attempt):
        is_new = self.revisions.must_run("retry", attempt.package, min(self.times("AttemptFailed", attempt)))
        return is_new and self.has_retry_left(attempt) and not self.ppa.removals(attempt)

    def has_retry_left(self, key):
        return len(self.retries_begun[key.build]) < RETRY_LIMIT

    def check_journal(self, stored):
        for name, received_at in self.acknowledged.items():
            is_kept = name in stored or self.is_old(received_at)
            self.require(1, is_kept, f"Delivery {name} was acknowledged and is not stored.")

    def check_explained(self, subject, reason, message):
        self.require(7, reason and message, f"Nothing says why {subject} did not run.")

    def newer_started(self, stage, key):
        others = (other for name, other in [*self.started, *self.destroyed] if name == stage)
        return [other for other in others if self.ppa.is_newer(other, key)] if stage in ORDERED else []

    def times(self, fact, key):
        return self.rejections[key] if fact == "UploadRejected" else self.ppa.times[fact, key]

    def may_be_pruned(self, key):
        return any(map(self.is_old, self.ppa.removals(key)))

    def is_old(self, time):
        return self.clock() - time >= RETENTION
