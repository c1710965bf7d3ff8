"""The horizon: a new or widened stage never fires for the past."""

from collections.abc import Callable
from datetime import datetime

from ppaflow.api.reasons import Reason
from ppaflow.base.clock import stamp
from ppaflow.rules.facts import Facts, Verdict, not_yet
from ppaflow.rules.pipeline import Selector, Step


def before_horizon(
    facts: Facts, step: Step, time: datetime, would_have_run: Callable[[Selector], bool]
) -> Verdict | None:
    """A trigger from before an edit still fires if the stage, as it was then and ever since, would have run it."""
    new = step.selector
    horizon = facts.now
    for index, epoch in enumerate(facts.state.horizons.get(step.name, ())):
        old = epoch.selector
        if index and not ((old.trigger, old.per, old.live) == (new.trigger, new.per, new.live) and would_have_run(old)):
            break
        if time > epoch.since:
            return None
        horizon = epoch.since
    return not_yet(
        Reason.BEFORE_HORIZON, f"It happened at {stamp(time)}, before the stage's horizon, {stamp(horizon)}."
    )


def horizon_at(facts: Facts, step: Step, time: datetime) -> datetime | None:
    """The stage's horizon as it was at that time."""
    return next((each.since for each in facts.state.horizons.get(step.name, ()) if each.since <= time), None)
