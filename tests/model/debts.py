"""Promise 4: what should have started by now, once the faults have ended and the operator has swept."""

from model.specs import GROUPED, STAGES


class Debts:
    def __init__(self, oracle):
        self._oracle = oracle
        self._ppa = oracle.ppa
        self._revisions = oracle.revisions

    def unstarted(self, stages):
        """Each (stage, key) whose trigger holds now and that has not started."""
        facts = sorted([*self._ppa.states[-1], *(("UploadRejected", key) for key in self._oracle.rejections)])
        holding = ((stage, key) for stage in stages for fact, key in facts if fact == STAGES[stage].fact)
        return [each for each in holding if each not in self._oracle.started]

    def owed(self, stages):
        return [each for each in self.unstarted(stages) if self._is_owed(*each)]

    def check(self, stages):
        for stage, key in self.owed(stages):
            self._oracle.require(4, False, f"{stage} never started for {key}.")
        for name, request in self._oracle.requests.items():
            is_kept = request.identity or not self._is_owed_to_a_person(request)
            self._oracle.require(4, is_kept, f"{name}, which a person asked for, never started.")

    def _is_owed(self, stage, key):
        if stage != "suite":
            return self._is_due(stage, key, self._first(stage, key))
        packages = self._revisions.specs[-1].packages
        members = [key._replace(package=package) for package in packages]
        if key not in members or any(("Built", member) not in self._ppa.states[-1] for member in members):
            return False
        complete = max(self._first(stage, member) for member in members)
        is_same_set = all(spec.packages == packages for spec in self._revisions.since(complete))
        return is_same_set and all(self._is_due(stage, member, complete) for member in members)

    def _first(self, stage, key):
        return min(self._oracle.times(STAGES[stage].fact, key))

    def _is_due(self, stage, key, time):
        return self._revisions.must_run(stage, key.package, time) and not self._is_excused(stage, key, time)

    def _is_excused(self, stage, key, time):
        oracle = self._oracle
        if (stage, key) in oracle.destroyed or oracle.newer_started(stage, key) or self._gave_up(stage, key):
            return True
        if stage == "ship":
            return key not in oracle.approved or ("smoke", key) not in oracle.succeeded or oracle.is_old(time)
        if stage == "mended":
            # The failure may have ended unseen.
            return True
        if stage == "late" and self._ppa.times["Published", key]:
            # It has lost its binaries since.
            return True
        if stage == "newest" and any(self._ppa.is_newer(other, key) for other in self._ppa.sources()):
            return True
        if stage == "retry" and not oracle.has_retry_left(key):
            return True
        # A group may wait for a series that has had the package; with no such series it has no reason to.
        if stage in GROUPED and any(e.package == key.package and e.series != key.series for e in self._ppa.sources()):
            return True
        has_returned = len(self._ppa.removals(key)) > (stage == "gone")
        return has_returned and oracle.may_be_pruned(key)

    def _gave_up(self, stage, key):
        return stage == "promote" and key in self._oracle.copies_given_up

    def _is_owed_to_a_person(self, request):
        """Whatever the horizon, the floor and the order say. Only stages that wait for nothing else are judged."""
        stage, key = request.stage, request.key
        holds = all((STAGES[stage].fact, key) in state for state in self._ppa.states[request.state :])
        is_live = self._revisions.must_run(stage, key.package, request.time)
        is_there = stage == "promote" and ("Promoted", key) in self._ppa.states[-1]
        is_excused = stage in ("ship", "mended") or (stage, key) in self._oracle.destroyed or self._gave_up(stage, key)
        return holds and is_live and not is_there and not is_excused
