"""What each action is like, as data. The rules ask this table, and read an action's own field only for its settings."""

from typing import NamedTuple

from ppaflow.api.run import StageRun
from ppaflow.api.stage import Per, Trigger


class ActionTraits(NamedTuple):
    is_ordered: bool = False
    """On a success trigger, its default order is Versions."""
    is_job: bool = False
    """It runs as a Job, so it takes a slot and can be cancelled."""
    needs_credentials: bool = False
    ships: bool = False
    """It hands its members to users, so they must be published, and a later version does not undo it."""
    uses_index: bool = False
    """It gets its members from the apt index, which drops a superseded version."""
    retries: bool = False
    """It answers a failed build, which is then no failure to other stages."""
    trigger: Trigger | None = None
    """The only one that it runs on."""
    pers: tuple[Per, ...] = ()
    """In place of its trigger's."""


ACTION_TRAITS = {
    "install": ActionTraits(
        is_ordered=True, is_job=True, uses_index=True, trigger=Trigger.PUBLISHED, pers=(Per.ARCHITECTURE, Per.RELEASE)
    ),
    "job": ActionTraits(is_ordered=True, is_job=True),
    "notify": ActionTraits(),
    "promote": ActionTraits(is_ordered=True, needs_credentials=True, ships=True),
    "retryBuild": ActionTraits(
        needs_credentials=True, retries=True, trigger=Trigger.BUILD_FAILED, pers=(Per.ARCHITECTURE,)
    ),
}


def is_job(run: StageRun) -> bool:
    return run.status.action in ACTION_TRAITS and ACTION_TRAITS[run.status.action].is_job
