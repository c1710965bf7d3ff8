"""The releases that a promotion copies. It takes all that were asked for, or none."""

from collections.abc import Sequence

from ppaflow.api.release import ReleaseKey
from ppaflow.launchpad.reader import Reader
from ppaflow.model.archive import Archive
from ppaflow.model.states import SUPERSEDED
from ppaflow.rules import progress
from ppaflow_cli.progress.state import State, outcome
from ppaflow_cli.progress.targets import ANYTHING, Goal
from ppaflow_cli.progress.tracker import Tracker
from ppaflow_cli.running import Exit, Stop


async def members(origin: Reader, goal: Goal, is_within: bool) -> list[ReleaseKey]:
    """`is_within` says that the origin is the destination too."""
    states = await Tracker(origin, goal, is_for_copying=True).look()
    if states[0].target is ANYTHING:
        raise Stop(states[0].message, states[0].code)
    return _promotable(origin.archive, _without_copies(states) if is_within else states, is_all=not goal.targets)


def _without_copies(states: Sequence[State]) -> list[State]:
    """A version is uploaded to a PPA once. In its other series it is a copy, perhaps by an earlier try of this one."""
    releases = (each.release for each in states if each.release and each.code is Exit.OK)
    originals = {
        (each.key.package, each.key.version): each.key
        for each in sorted(releases, key=lambda release: release.source.id, reverse=True)
    }
    return [
        each
        for each in states
        if not each.release or originals.get(each.release.key[:2], each.release.key) == each.release.key
    ]


def _promotable(origin: Archive, states: Sequence[State], is_all: bool) -> list[ReleaseKey]:
    """A version that was tested still goes after a newer one has superseded it."""

    def was_published(each: State) -> bool:
        release = each.release
        if not release or each.reason != SUPERSEDED:
            return False
        return progress.source_published(release).holds and progress.built(release, each.builds).holds

    if unfit := [each for each in states if each.code is not Exit.OK and not was_published(each)]:
        code = outcome(unfit)
        worst = next(each for each in unfit if each.code is code)
        message = f"{worst.subject} is not published in {origin}, so nothing was copied. {worst.message}"
        if is_all:
            names = ",".join(dict.fromkeys(each.target.package for each in unfit))
            message += f" To go without what is not ready, add --exclude {names}."
        if code is Exit.TIMED_OUT:
            raise Stop(message if is_all else f"{message} Run `ppaflow wait` first.", Exit.FAILED)
        raise Stop(message, code)
    return [each.release.key for each in states if each.release]
