"""What in a package's history is still of concern: the basis of alerts, and of what stays in memory."""

from ppaflow.api.release import Release
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.model.states import ACTIVE
from ppaflow.rules.facts import History
from ppaflow.rules.progress import successors


def current_releases(history: History) -> list[Release]:
    active = [release for release in history.releases.values() if release.source.status in ACTIVE]
    return [release for release in active if not successors(release, active)]


def unresolved_runs(history: History) -> list[StageRun]:
    """Open runs, and failed ones after which that stage has not succeeded for the same series and architecture."""
    runs = list(history.runs.values())
    successes = [run for run in runs if run.phase is RunPhase.SUCCEEDED]

    def is_made_good(run: StageRun) -> bool:
        lane, failed_at = (run.spec.stage, run.spec.series, run.spec.architecture), run.status.finished_at
        later = (each for each in successes if failed_at and (each.status.finished_at or failed_at) > failed_at)
        return any((each.spec.stage, each.spec.series, each.spec.architecture) == lane for each in later)

    return [run for run in runs if not run.phase.final or (run.phase.failed and not is_made_good(run))]
