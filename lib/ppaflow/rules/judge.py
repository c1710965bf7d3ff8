"""Whether a trigger holds for one release, or for one of its builds."""

from collections.abc import Sequence
from datetime import datetime

from ppaflow.api.reasons import Reason
from ppaflow.api.release import Build, Release
from ppaflow.api.stage import Trigger
from ppaflow.base.clock import stamp
from ppaflow.model.states import REMOVED, Outcome
from ppaflow.model.versions import by_version, compare
from ppaflow.rules import progress
from ppaflow.rules.facts import Facts, Verdict, not_yet
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.progress import dated_by, having
from ppaflow.rules.retries import had_failed, is_worth_retrying, retrier

NOTHING_FAILED = not_yet("NothingFailed", "Neither this version nor the one before it had failed.")


def judge(
    facts: Facts,
    selector: Selector,
    release: Release,
    architecture: str | None = None,
    superseded_ok: bool = False,
    *,
    retrying: Step | None = None,
    past_limit: bool = False,
) -> Verdict:
    source = release.source
    if selector.trigger is Trigger.REMOVED:
        if source.status not in REMOVED:
            return not_yet("StillActive", f"It is {source.status} in the PPA.")
        return Verdict(dated_by(release, source.removed_at), source.status, f"It was {source.status.lower()}.")
    if inactive := progress.inactive(release, superseded_ok):
        return inactive
    builds = _builds(release, selector, architecture)
    match selector.trigger:
        case Trigger.SOURCE_ACCEPTED:
            return Verdict(source.created_at, "SourceAccepted", "The source was accepted.")
        case Trigger.SOURCE_PUBLISHED:
            return progress.source_published(release)
        case Trigger.BINARY_ACCEPTED | Trigger.BUILT:
            return progress.built(release, builds)
        case Trigger.PUBLISHED:
            return progress.published(release, builds)
        case Trigger.RECOVERED:
            return _recovered(facts, selector, release, architecture)
        case Trigger.BUILD_FAILED:
            return _failed(facts, release, having(Outcome.FAILED, builds), retrying, past_limit)
        case Trigger.BUILD_BLOCKED:
            blocked = having(Outcome.BLOCKED, builds)
            return _first(release, blocked, "DependencyWait") or not_yet("NotBlocked", "No build awaits a dependency.")
        case Trigger.STALLED if selector.after:
            return _stalled(facts, release, builds, source.created_at + selector.after)
    return not_yet("StageChanged", f"The stage no longer runs on {selector.trigger}.")._replace(gone=True)


def _builds(release: Release, selector: Selector, architecture: str | None) -> list[Build]:
    if architecture is None:
        return progress.required_builds(release, selector)
    own = [build for build in release.builds if build.architecture == architecture]
    if own and selector.trigger is Trigger.PUBLISHED:
        # Its packages may not install without the Architecture: all ones.
        return [build for build in release.builds if build.architecture in (architecture, release.arch_all_builder)]
    return own


def _first(release: Release, builds: Sequence[Build], reason: str) -> Verdict | None:
    if not builds:
        return None
    return Verdict(min(dated_by(release, build.built_at) for build in builds), reason, f"{progress.describe(builds)}.")


def _stalled(facts: Facts, release: Release, builds: Sequence[Build], deadline: datetime) -> Verdict:
    published = progress.published(release, builds)
    if published.holds:
        return not_yet(Reason.NOT_STALLED, "It is published.")
    if published.gone:
        return published
    if facts.now < deadline:
        return not_yet(Reason.NOT_STALLED, f"It has until {stamp(deadline)}.")._replace(due=deadline)
    return Verdict(deadline, published.reason, published.message)


def _failed(facts: Facts, release: Release, failed: list[Build], retrying: Step | None, past_limit: bool) -> Verdict:
    if not failed:
        return not_yet("NotFailed", "No build that matches has failed.")
    if retrying:
        if retrying.selector.live and not past_limit:
            failed = [build for build in failed if retrier(facts, release, build) is retrying]
        failed = [build for build in failed if is_worth_retrying(build)]
        return _first(release, failed, "BuildFailed") or not_yet("NoRetryLeft", "No retry is left for it.")
    final = [build for build in failed if not retrier(facts, release, build)]
    return _first(release, final, "BuildFailed") or not_yet("BeingRetried", "The failed builds are being retried.")


def _recovered(facts: Facts, selector: Selector, release: Release, architecture: str | None) -> Verdict:
    builds = _builds(release, selector, architecture)
    built = progress.built(release, builds)
    if not built.holds:
        return built
    if had_failed(facts, release, builds):
        return built._replace(reason="Recovered", message="It built after failing.")
    earlier = (
        other
        for other in facts.history(release.key.package).releases.values()
        if other.key.series == release.key.series and compare(other.key.version, release.key.version) < 0
    )
    for other in sorted(earlier, key=lambda each: by_version(each.key.version), reverse=True):
        theirs = _builds(other, selector, architecture)
        if progress.built(other, theirs).holds:
            break
        if had_failed(facts, other, [build for build in theirs if build not in having(Outcome.SUCCEEDED, theirs)]):
            return built._replace(reason="Recovered", message=f"It built, and {other.key.version} had failed.")
    return NOTHING_FAILED
