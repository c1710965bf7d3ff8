"""The seven promises, judged from the simulator's rows and the API server's objects alone."""

import json
from collections import defaultdict

from model.ppa import Key
from model.specs import ORDERED, RETENTION, TRIGGERS


class Broken(AssertionError):
    def __init__(self, promise, message):
        super().__init__(f"Promise {promise}: {message}")
        self.promise = promise


def context_of(job):
    variables = job["spec"]["template"]["spec"]["containers"][0]["env"]
    return json.loads(next(each["value"] for each in variables if each["name"] == "PPAFLOW_CONTEXT"))


def subjects_of(context):
    """A rejected upload is known by its ID, and stands where a release's version would."""
    if context.get("upload"):
        return [Key(context["package"], context["upload"], "")]
    return [Key(*(member[field] for field in Key._fields)) for member in context["members"]]


class Oracle:
    def __init__(self, ppa, revisions, clock):
        self._ppa = ppa
        self._revisions = revisions
        self._clock = clock
        self.broken = []
        self.started = {}
        """For each (stage, key), the Job's UID or the notification's Idempotency-Key."""
        self.acknowledged = {}
        self.rejections = defaultdict(set)
        self.succeeded = set()
        self.approved = set()
        self.destroyed = set()
        """A person deleted its Job, and only a person runs it again."""

    def verify(self):
        if self.broken:
            raise self.broken[0]

    def _require(self, promise, is_kept, message):
        """Raised later: the operator's own code is on the stack, and would catch it."""
        if not is_kept:
            self.broken.append(Broken(promise, message))

    def on_start(self, context, identity, began):
        """`began`: the state of the PPA when the operator's pass began, since no read and write are one moment."""
        stage, keys = context["stage"], subjects_of(context)
        if all(self.started.get((stage, key)) == identity for key in keys):
            return
        states = self._ppa.states[began:]
        trigger = "BuiltEvenIfSuperseded" if stage == "ship" else TRIGGERS[stage]
        for key in keys:
            self._require(2, (stage, key) not in self.started, f"{stage} started twice for {key}.")
            holds = key in self.rejections or any((trigger, key) in state for state in states)
            self._require(3, holds, f"{stage} started for {key}, but Launchpad does not show {trigger}.")
            for newer in self._newer_started(stage, key):
                is_gone = any(("Deleted", newer) in state for state in states) or self._may_be_pruned(newer)
                self._require(6, is_gone, f"{stage} started for {key} after {newer}.")
            self.started[stage, key] = identity
        times = [(key.package, time) for key in keys for time in self._times(trigger, key)]
        is_new = any(self._revisions.could_run(stage, *each) for each in times)
        self._require(5, is_new, f"{stage} started for {keys}, which it did not select when that happened.")

    def check_journal(self, stored):
        for name, received_at in self.acknowledged.items():
            is_expired = self._clock() - received_at >= RETENTION
            self._require(1, name in stored or is_expired, f"Delivery {name} was acknowledged and is not stored.")

    def unstarted(self, stages):
        """Each (stage, key) whose trigger holds now and that has not started."""
        facts = sorted([*self._ppa.states[-1], *(("UploadRejected", key) for key in self.rejections)])
        holding = ((stage, key) for stage in stages for trigger, key in facts if trigger == TRIGGERS[stage])
        return [each for each in holding if each not in self.started]

    def check_complete(self, stages):
        """Once the faults have ended and the operator has swept, whatever became of the webhooks."""
        for stage, key in self.unstarted(stages):
            first = min(self._times(TRIGGERS[stage], key))
            is_owed = self._revisions.must_run(stage, key.package, first) and not self._is_excused(stage, key, first)
            self._require(4, not is_owed, f"{stage} never started for {key}.")

    def check_explained(self, subject, reason, message):
        self._require(7, reason and message, f"Nothing says why {subject} did not run.")

    def _is_excused(self, stage, key, first):
        if (stage, key) in self.destroyed or self._newer_started(stage, key):
            return True
        if stage == "ship":
            return key not in self.approved or ("smoke", key) not in self.succeeded or self._is_old(first)
        if stage == "group":
            # It may wait for a series that has had the package; with no such series it has no reason to.
            return any(each.package == key.package and each.series != key.series for each in self._ppa.sources())
        has_returned = stage != "refused" and len(self._ppa.removals(key)) > (stage == "gone")
        return has_returned and self._may_be_pruned(key)

    def _newer_started(self, stage, key):
        others = (other for name, other in [*self.started, *self.destroyed] if name == stage)
        return [other for other in others if self._ppa.is_newer(other, key)] if stage in ORDERED else []

    def _times(self, trigger, key):
        return self.rejections[key] if trigger == "UploadRejected" else self._ppa.times[trigger, key]

    def _may_be_pruned(self, key):
        return any(map(self._is_old, self._ppa.removals(key)))

    def _is_old(self, time):
        return self._clock() - time >= RETENTION
