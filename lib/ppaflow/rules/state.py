"""What outlives a subscription: its horizons, its floor and its sweep cursor."""

from datetime import datetime, timedelta

from ppaflow.api.base import Model
from ppaflow.rules.pipeline import Pipeline, Selector

GRACE = timedelta(days=1)
"""A subscription that comes back within this long carries on; later, it starts afresh."""
MAX_EPOCHS = 8


class Epoch(Model):
    selector: Selector
    since: datetime


class State(Model):
    subscription: str
    archive: str
    uid: str
    retention: timedelta
    started_at: datetime
    horizons: dict[str, tuple[Epoch, ...]] = {}  # noqa: RUF012
    """Each stage's definitions, newest first."""
    cursor: datetime | None = None
    """Everything that Launchpad showed by this time, on its own clock, has been stored."""
    removals_cursor: datetime | None = None
    floor: datetime | None = None
    pruned_uploads: tuple[int, ...] = ()
    """A rejection has no date that a replay cannot renew, so its ID stands in for its pruned runs."""
    upload_floor: int = 0
    deleted_at: datetime | None = None
    suspended: bool = False
    suspended_stages: tuple[str, ...] | None = None
    resumed_at: datetime | None = None
    """A waiting run's retention period starts again from here."""
    exact_groups: bool = False
    """False in a state that 0.1.0 stored, until its decisions have been carried over."""

    def upload_was_pruned(self, upload: int) -> bool:
        return upload <= self.upload_floor or upload in self.pruned_uploads


def with_horizons(state: State, pipeline: Pipeline, seen_at: datetime) -> State:
    """Opens an epoch at `seen_at` for each stage that is new or selects differently."""
    horizons = {}
    for name, step in pipeline.steps.items():
        epochs = state.horizons.get(name, ())
        if not epochs or epochs[0].selector.dump() != step.selector.dump():
            # The clock may have stepped back, and a horizon never does.
            since = max(seen_at, epochs[0].since if epochs else state.started_at)
            epochs = (Epoch(selector=step.selector, since=since), *epochs[: MAX_EPOCHS - 1])
        horizons[name] = epochs
    suspended = tuple(name for name, step in pipeline.steps.items() if step.stage.suspend)
    has_resumed = (state.suspended and not pipeline.spec.suspend) or set(state.suspended_stages or ()) - set(suspended)
    return state.but(
        horizons=horizons,
        retention=pipeline.retention,
        suspended=pipeline.spec.suspend,
        suspended_stages=suspended or None,
        resumed_at=seen_at if has_resumed else state.resumed_at,
    )


def first_state(subscription: str, pipeline: Pipeline, start: datetime) -> State:
    """For working out what a subscription would do, where no state is stored."""
    archive, retention = str(pipeline.archive), pipeline.retention
    state = State(subscription=subscription, archive=archive, uid="", retention=retention, started_at=start)
    return with_horizons(state, pipeline, start)


def adopted(state: State, uid: str, created_at: datetime) -> State:
    """The state as a subscription that was deleted and applied again finds it."""
    if state.uid == uid:
        return state.but(deleted_at=None)
    if state.deleted_at and created_at - state.deleted_at > GRACE:
        state = state.but(started_at=created_at, horizons={}, cursor=None, removals_cursor=None)
    return state.but(uid=uid, deleted_at=None)


def first_horizon(created_at: datetime, seen_at: datetime) -> datetime:
    """creationTimestamp drops the fraction of a second. An operator that saw it happen knows better."""
    if timedelta(0) <= seen_at - created_at < timedelta(seconds=2):
        return min(seen_at, created_at + timedelta(seconds=1))
    return created_at
