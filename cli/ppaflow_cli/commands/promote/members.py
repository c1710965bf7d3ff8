"""The releases that a promotion copies. It takes all that were asked for, or none."""

from collections.abc import Sequence

from ppaflow.api.fields import Match
from ppaflow.api.release import ReleaseKey
from ppaflow.api.stage import Trigger
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.survey import Survey
from ppaflow.model.archive import Archive
from ppaflow.model.states import PENDING, PUBLISHED, SUPERSEDED
from ppaflow.model.versions import by_version
from ppaflow.rules import progress
from ppaflow.rules.match import mismatch
from ppaflow.rules.pipeline import Selector
from ppaflow_cli import launchpad
from ppaflow_cli.progress.state import State, outcome, state_of
from ppaflow_cli.progress.targets import Goal, Target
from ppaflow_cli.progress.tracker import Tracker
from ppaflow_cli.running import Exit, Stop


async def members(origin: Reader, goal: Goal, excluded: Sequence[str], is_within: bool) -> list[ReleaseKey]:
    """A goal without targets is the whole PPA. `is_within` says that the origin is the destination too."""
    states = await (Tracker(origin, goal).look() if goal.targets else _everything(origin, goal, excluded))
    return _promotable(origin.archive, _without_copies(states) if is_within else states, is_all=not goal.targets)


async def _everything(origin: Reader, goal: Goal, excluded: Sequence[str]) -> list[State]:
    """The newest version of each package in each series."""
    series = await origin.client.series()
    wanted = Match(packages=tuple(f"!{each}" for each in excluded), series=tuple(map(series.resolve, goal.series)))
    async with launchpad.explained(origin):
        rows = [row for status in (PENDING, PUBLISHED) for row in await origin.sources(status=status).all()]
    keys = (key for key, _ in rows if not mismatch([wanted], key.package, series=key.series))
    newest = {(key.package, key.series): key for key in sorted(keys, key=lambda key: by_version(key.version))}
    if not newest:
        which = " that match" if rows else ""
        raise Stop(f"{origin.archive} has no packages{which}.", Exit.NEVER_APPEARED)
    survey = Survey(origin, {package for package, _ in newest})
    survey.learn(rows)
    narrow, whole = (
        Selector(trigger=Trigger.PUBLISHED, scopes=((Match(architectures=tuple(globs)),),))
        for globs in (goal.architectures, ())
    )
    releases = await observe(origin, newest.values(), {}, [narrow], survey=survey)
    # A package that is only built for other architectures goes as well.
    return [
        state_of(Target(*key), each, narrow if progress.required_builds(each, narrow) else whole, goal.until)
        for key, each in sorted(releases.items())
    ]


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
