"""`retryBuild`: which failed builds a stage still retries, and which failures are therefore nobody's concern."""

from collections.abc import Sequence

from ppaflow.api.release import Build, Release
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.model.states import BUILD_STATES
from ppaflow.rules.facts import Facts
from ppaflow.rules.pipeline import Step
from ppaflow.rules.progress import attempt_of, dated_by


def is_worth_retrying(build: Build) -> bool:
    """Somebody chose to cancel it; and one that never started failed for its closed series."""
    return bool(build.can_retry and build.started_at) and build.state != BUILD_STATES["CANCELLED"].title


def _runs(facts: Facts, release: Release, build: Build, step: Step) -> list[StageRun]:
    identity = (step.name, *release.key, build.architecture)
    return [run for run, _ in facts.history(release.key.package).runs_in(step.name) if run.key[:5] == identity]


def retrier(facts: Facts, release: Release, build: Build) -> Step | None:
    """The stage that retries, or has just retried, this failed attempt."""
    if not is_worth_retrying(build):
        return None
    for step in facts.pipeline.retries:
        key = RunKey(step.name, *release.key, build.architecture, attempt_of(build))
        run = facts.latest_run(key)
        if run and run.phase.final:
            if run.phase is RunPhase.SUCCEEDED:
                return step
        elif run:
            # Its maker may not have known of every retry before it, or the limit may have been lowered since.
            if run.status.started_at or run.spec.requested_by or _has_retry_left(facts, release, build, step):
                return step
        elif _has_retry_left(facts, release, build, step) and _selects(facts, release, build, step):
            return step
    return None


def _has_retry_left(facts: Facts, release: Release, build: Build, step: Step) -> bool:
    used = sum(bool(run.status.started_at) for run in _runs(facts, release, build, step))
    return step.stage.retry_build is not None and used < step.stage.retry_build.limit


def _selects(facts: Facts, release: Release, build: Build, step: Step) -> bool:
    epochs = facts.state.horizons.get(step.name)
    if not epochs or release.pruned == "Release" or step.selector.refusal(*release.key, build.architecture):
        return False
    return dated_by(release, build.built_at) > epochs[0].since


def had_failed(facts: Facts, release: Release, builds: Sequence[Build]) -> bool:
    """A failure that a retryBuild stage made good never reached anybody, so there is nothing to recover from."""
    for build in builds:
        retries = (run for step in facts.pipeline.retries for run in _runs(facts, release, build, step))
        if set(build.failures or ()) - {run.spec.attempt for run in retries if run.phase is RunPhase.SUCCEEDED}:
            return True
    return False
