"""`retryBuild`. A run is one failed attempt of one build, so the build itself shows whether the retry happened."""

from datetime import timedelta

from ppaflow.api.release import Build
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.backoff import backoff
from ppaflow.base.errors import Problem, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.session import BadRequest, Unavailable
from ppaflow.rules.progress import attempt_of
from ppaflow_operator.actions.protocol import Attempt, Start

is_slow = True

MAX_REQUESTS = 10
PAUSE = timedelta(seconds=2)


async def start(attempt: Attempt, start: Start) -> None:
    builds = [build for release in start.releases for build in release.builds]
    build = next((each for each in builds if each.architecture == attempt.run.spec.architecture), None)
    if build is None:
        return await attempt.finish(RunPhase.SKIPPED, "NoSuchBuild", "Name the architecture of a failed build.")
    if hold := await attempt.brake():
        return await attempt.try_again(PAUSE, hold.reason, hold.message)
    attempts = (start.status.attempts or 0) + 1
    await attempt.begin(
        start, "Retrying", "Asking Launchpad to retry it.", build=build.id, result=build.url, attempts=attempts
    )
    try:
        reader = attempt.access.reader()
        await reader.post(reader.build_path(build.id), "retry")
    except (Unavailable, BadRequest):
        # A retry that was sent twice is refused the second time.
        return await resolve(attempt)
    except Stall as stall:
        return await attempt.finish(RunPhase.FAILED, stall.reason, stall.message)
    return await attempt.finish(RunPhase.SUCCEEDED, "Retried", "Launchpad has queued the build again.")


async def resolve(attempt: Attempt) -> None:
    status = attempt.run.status
    try:
        row = await attempt.access.reader().build(status.build or 0)
    except KUBE_ERRORS:
        raise
    except Problem as problem:
        attempt.resolve_after = 5 * PAUSE
        return await attempt.note(problem.reason, problem.message)
    if row and _was_retried(row.build, attempt.run):
        return await attempt.finish(RunPhase.SUCCEEDED, "Retried", "Launchpad has queued the build again.")
    attempts = status.attempts or 1
    if not row or not row.build.can_retry or attempts >= MAX_REQUESTS:
        return await attempt.finish(RunPhase.FAILED, "NotRetried", "Launchpad does not retry this build.")
    pause = timedelta(seconds=backoff(attempts, 2, 20))
    return await attempt.try_again(pause, "NotRetriedYet", "The build is as it was, so Launchpad is asked again.")


def _was_retried(build: Build, run: StageRun) -> bool:
    if run.spec.attempt:
        return attempt_of(build) != run.spec.attempt
    # A run that a person made need not name the attempt.
    return not build.started_at or build.started_at > (run.status.started_at or build.started_at)
