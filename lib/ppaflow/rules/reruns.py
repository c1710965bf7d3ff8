"""A rerun gives the later stages another chance, if they were skipped for want of the run that it repeats."""

from collections.abc import Iterable, Iterator

from ppaflow.api.reasons import Reason
from ppaflow.api.run import StageRun
from ppaflow.rules.facts import Facts
from ppaflow.rules.group_runs import runs_over


def followers(facts: Facts, open_runs: Iterable[StageRun]) -> Iterator[StageRun]:
    """None of them has ever started. Each is decided afresh, once for each rerun."""
    steps = facts.pipeline.steps.values()
    for rerun in (each for each in open_runs if each.spec.requested_by and not each.phase.final and each.members):
        asked_at = rerun.status.queued_at or facts.now
        for step in (each for each in steps if rerun.spec.stage in facts.pipeline.leading_to(each)[1:]):
            for run, members in runs_over(facts, step.name, rerun.members):
                status, is_same_group = run.status, not rerun.spec.series and members == set(rerun.members)
                is_void = status.reason == Reason.NEED_SKIPPED or (status.reason == Reason.REPLACED and is_same_group)
                is_earlier = status.finished_at and status.finished_at < asked_at
                if is_void and is_earlier and not (status.started_at or status.shadow):
                    yield from [run] if facts.latest_run(run.key) is run else ()
