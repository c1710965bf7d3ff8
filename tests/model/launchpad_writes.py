"""Judging `promote` and `retryBuild`: the requests that reach Launchpad, and what their runs claim."""

from collections import Counter
from contextlib import contextmanager
from datetime import datetime

from model.ppa import Key
from model.promises import Start, key_of
from model.specs import COPY_TIMEOUT, RETRY_LIMIT


class LaunchpadWrites:
    def __init__(self, oracle):
        self._oracle = oracle
        self._ppa = oracle.ppa
        self._running = {}
        """For each (wire, stage, release or build), the Running run as that operator last wrote it."""
        self._began = {}
        """For each run's UID, the state of the PPA before it first became Running."""
        self._intents_used = set()
        self._retries = Counter()

    def on_run(self, wire, run):
        stage, status, uid = run["spec"]["stage"], run["status"], run["metadata"]["uid"]
        if stage not in ("promote", "retry"):
            return
        oracle, key = self._oracle, key_of(run["spec"])
        if status["phase"] == "Running":
            self._running[wire, stage, key.build] = run
            self._began.setdefault(uid, wire.began)
            if stage == "retry":
                oracle.retries_begun[key.build].add(uid)
        elif status["phase"] == "Succeeded" and stage == "promote":
            oracle.require(3, self._ppa.is_installable_from_stable(key), f"{key} is not promoted, but its run says so.")
        elif status["phase"] == "Succeeded":
            is_retried = ("AttemptFailed", key) not in self._ppa.states[-1]
            oracle.require(3, is_retried, f"{key} is not retried, but its run says so.")
        elif status["phase"] == "Failed" and stage == "promote":
            is_late = oracle.clock() - datetime.fromisoformat(status["startedAt"]) >= COPY_TIMEOUT
            if is_late or ("Deleted", key) in self._ppa.states[-1]:
                oracle.copies_given_up.add(key)

    @contextmanager
    def judging(self, wire, path, operation, arguments):
        """Around a request. One that Launchpad refuses changes nothing, and does not count."""
        attempt = self._ppa.failed_attempt(path) if operation == "retry" else None
        yield
        if operation == "copyPackage":
            self._on_copy(wire, Key(arguments["source_name"], arguments["version"], arguments["to_series"]))
        elif attempt:
            self._on_retry(wire, attempt)
        self._ppa.take_stock()

    def _on_copy(self, wire, key):
        if run := self._intent(wire, "promote", key, lambda status: status["copies"][0].get("requestedAt")):
            states, require = self._ppa.states[wire.began :], self._oracle.require
            require(2, ("Promoted", key) not in states[0], f"{key} was copied again, though it had arrived.")
            require(3, any(("Deleted", key) not in state for state in states), f"{key} was copied, though deleted.")
            self._start("promote", key, run)

    def _on_retry(self, wire, attempt):
        if not (run := self._intent(wire, "retry", attempt.build, lambda status: status.get("attempts"))):
            return
        if key_of(run["spec"]) != attempt:
            # Launchpad takes no precondition, so nothing can stop a request whose sender froze just before it.
            self._oracle.require(2, wire.has_slept, f"The run for {key_of(run['spec'])} retried {attempt}.")
            return
        self._start("retry", attempt, run)
        self._retries[attempt.build] += "requestedBy" not in run["spec"]
        self._oracle.require(2, self._retries[attempt.build] <= RETRY_LIMIT, f"{attempt.build} was retried too often.")

    def _intent(self, wire, stage, key, mark_of):
        """The run in which this operator recorded the request. One record is good for one request."""
        run = self._running.get((wire, stage, key))
        mark = run and mark_of(run["status"])
        intent = mark and (run["metadata"]["uid"], mark)
        self._oracle.require(2, intent and intent not in self._intents_used, f"{stage} of {key} sent unrecorded.")
        self._intents_used.add(intent)
        return run

    def _start(self, stage, key, run):
        name, uid = run["metadata"]["name"], run["metadata"]["uid"]
        self._oracle.on_start(Start(stage, [key], name, uid, self._began[uid]))
