"""Where a release stands against the goal, by the rules that the operator uses."""

from collections.abc import Sequence
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import Build, Release
from ppaflow.base.text import listing
from ppaflow.model.states import BUILD_NAMES, Outcome, build_outcome
from ppaflow.rules import progress
from ppaflow.rules.match import allows, is_literal
from ppaflow.rules.pipeline import Selector
from ppaflow_cli.inputs import suggestion
from ppaflow_cli.options import Until
from ppaflow_cli.progress.targets import Target
from ppaflow_cli.running import Exit, Stop

_WORDS = {"NEEDSBUILD": "queued", "MANUALDEPWAIT": "dependency wait", "CANCELLED": "cancelled"}
_OUTCOME_WORDS = {Outcome.PENDING: "building", Outcome.FAILED: "failed", Outcome.ABANDONED: "superseded"}


class State(NamedTuple):
    target: Target
    code: Exit
    """What the command would exit with if time ran out now."""
    reason: str
    message: str
    release: Release | None = None
    builds: Sequence[Build] = ()
    """The required ones."""
    is_hopeless: bool = False
    """Launchpad is sure to reject the upload."""

    @property
    def subject(self) -> str:
        return " ".join(self.release.key) if self.release else str(self.target)

    @property
    def key(self) -> Json:
        named = self.release.key if self.release else self.target
        return {"package": named.package, "version": named.version, "series": named.series}

    def dump(self) -> Json:
        return {
            **self.key,
            "exitCode": self.code,
            "reason": self.reason,
            "message": self.message,
            "builds": [build.dump() for build in self.builds],
        }


def state_of(target: Target, release: Release, selector: Selector, until: Until) -> State:
    builds = progress.required_builds(release, selector)
    if verdict := progress.inactive(release):
        code = Exit.REMOVED if verdict.gone else Exit.TIMED_OUT
        return State(target, code, verdict.reason, f"It is {release.source.status} in the PPA.", release, builds)
    if until is Until.ACCEPTED:
        return State(target, Exit.OK, "Accepted", "Launchpad has accepted it.", release, builds)
    verdict = (progress.built if until is Until.BUILT else progress.published)(release, builds)
    has_failed = progress.having(Outcome.FAILED, builds)
    unfinished = Exit.FAILED if has_failed else Exit.REMOVED if verdict.gone else Exit.TIMED_OUT
    return State(target, Exit.OK if verdict.holds else unfinished, verdict.reason, verdict.message, release, builds)


def outcome(states: Sequence[State]) -> Exit:
    codes = {each.code for each in states} or {Exit.NEVER_APPEARED}
    return min(codes, key=[Exit.FAILED, Exit.REMOVED, Exit.NEVER_APPEARED, Exit.TIMED_OUT, Exit.OK].index)


def _may_serve_all(release: Release) -> bool:
    only_all = all(binary.architectures == ("all",) for binary in release.binaries)
    return only_all and [build.architecture for build in release.builds] == [release.arch_all_builder]


def is_wanted(release: Release, architectures: Sequence[str]) -> bool:
    """Whether it may give those architectures anything."""
    built_for = [build.architecture for build in release.builds]
    return (
        not built_for or bool(release.arch_all_builder) or any(allows(tuple(architectures), each) for each in built_for)
    )


def check_architectures(releases: Sequence[Release], wanted: Sequence[str]) -> None:
    """Waiting only for the builds that do exist would call it published where it is not, or never end."""
    specific = [each for each in releases if not _may_serve_all(each)]
    if not (built_for := sorted({build.architecture for each in specific for build in each.builds})):
        return
    what = f"{specific[0].key} is" if len(specific) == 1 else "the packages are"
    for each in wanted:
        if is_literal(each) and each not in (*built_for, "all"):
            raise Stop(f"--arch: {what} built for {listing(built_for)}, not {each}.{suggestion(each, built_for)}")
    if "all" not in wanted and not any(allows(tuple(wanted), each) for each in built_for):
        raise Stop(f"--arch: {what} built for {listing(built_for)}, and {','.join(wanted)} leaves nothing of that.")


def word_for(build: Build) -> str:
    outcome = build_outcome(build.state)
    if build.binaries_removed:
        return build.binaries_removed.lower()
    if outcome is Outcome.SUCCEEDED:
        return "listed" if build.installable else "awaiting index" if build.published_at else "built"
    return _WORDS.get(BUILD_NAMES.get(build.state, "")) or _OUTCOME_WORDS.get(outcome, build.state)
