"""`retryBuild`. A run is one failed attempt of one build, so the build itself shows whether the retry happened."""

from datetime import timedelta

from ppaflow.api.release import Build
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.errors import Problem, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.session import BadRequest, Unavailable
from ppaflow.rules.progress import attempt_of
from ppaflow_operator.actions.protocol import Start, Task

is_slow = True

MAX_REQUESTS = 10
PAUSE = timedelta(seconds=2)


async def start(task: Task, start: Start) -> None:
    release = task.ledger.release(start.status.members[0].key)
    builds = release.builds if release else ()
    build = next((each for each in builds if each.architecture == task.run.spec.architecture), None)
    if build is None:
        return await task.finish(RunPhase.SKIPPED, "NoSuchBuild", "Name the architecture of a failed build.")
    if hold := await task.brake():
        return await task.try_again(PAUSE, hold.reason, hold.message)
    attempts = (start.status.attempts or 0) + 1
    await task.begin(
        start, "Retrying", "Asking Launchpad to retry it.", build=build.id, result=build.url, attempts=attempts
    )
    try:
        reader = task.access.reader()
        await reader.post(reader.build_path(build.id), "retry")
    except (Unavailable, BadRequest):
        # A retry that was sent twice is refused the second time.
        return await resolve(task)
    except Stall as stall:
        return await task.finish(RunPhase.FAILED, stall.reason, stall.message)
    return await task.finish(RunPhase.SUCCEEDED, "Retried", "Launchpad has queued the build again.")


async def resolve(task: Task) -> None:
    status = task.run.status
    try:
        row = await task.access.reader().build(status.build or 0)
    except KUBE_ERRORS:
        raise
    except Problem as problem:
        task.resolve_after = 5 * PAUSE
        return await task.note(problem.reason, problem.message)
    if row and _was_retried(row.build, task.run):
        return await task.finish(RunPhase.SUCCEEDED, "Retried", "Launchpad has queued the build again.")
    attempts = status.attempts or 1
    if not row or not row.build.can_retry or attempts >= MAX_REQUESTS:
        return await task.finish(RunPhase.FAILED, "NotRetried", "Launchpad does not retry this build.")
    return await task.try_again(
        PAUSE * attempts, "NotRetriedYet", "The build is as it was, so Launchpad is asked again."
    )


def _was_retried(build: Build, run: StageRun) -> bool:
    if run.spec.attempt:
        return attempt_of(build) != run.spec.attempt
    # A run that a person made need not name the attempt.
    return not build.started_at or build.started_at > (run.status.started_at or build.started_at)
