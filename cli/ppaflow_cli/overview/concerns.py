"""What needs a person, and what is held, each with the commands that deal with it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, ReleaseKey, ReleasePhase
from ppaflow.api.run import StageRun
from ppaflow.base.grouping import grouped
from ppaflow.base.text import listing
from ppaflow.model.states import Outcome, build_outcome
from ppaflow.rules.attention import State, subjects
from ppaflow.rules.explain import Decision, waivers_of
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.overview.records import Overview


class Kind(StrEnum):
    APPROVAL = "Approval"
    FAILURE = "Failure"
    HOLD = "Hold"
    WAIT = "Wait"
    """It ends by itself or with another concern, or somebody has asked for it."""


KINDS = {
    State.APPROVE: Kind.APPROVAL,
    State.FAILED: Kind.FAILURE,
    State.LOST: Kind.FAILURE,
    State.HELD: Kind.HOLD,
    State.BLOCKED: Kind.WAIT,
    State.SOAKING: Kind.WAIT,
    State.FROZEN: Kind.WAIT,
    State.SUSPENDED: Kind.WAIT,
}


class Concern(NamedTuple):
    kind: Kind
    state: str
    title: str
    reason: str
    message: str
    since: datetime | None = None
    until: datetime | None = None
    last_words: str | None = None
    commands: Sequence[str] = ()
    caution: str = ""
    members: Sequence[ReleaseKey] = ()
    runs: Sequence[StageRun] = ()
    """Of one stage and version. The message and the last words are the first's."""
    logs: Sequence[tuple[str, str]] = ()
    """Each with its series and architecture."""

    def dump(self) -> Json:
        return {
            **{name: getattr(self, name) for name in ("kind", "title", "reason", "message", "since", "commands")},
            "heldUntil": self.until,
            "terminationMessage": self.last_words,
            "runs": [run.name for run in self.runs],
        }


def concerns(overview: Overview) -> list[Concern]:
    """By kind, and then oldest first."""
    return sorted([*_of_builds(overview), *_of_runs(overview), *_of_groups(overview)], key=in_turn)


def kind_of(overview: Overview, run: StageRun) -> Kind:
    """A failed need is a concern of its own. Where it is not, what it blocks is."""
    return Kind.HOLD if overview.unlisted_needs(run) else KINDS.get(State.of(run), Kind.WAIT)


def in_turn(concern: Concern) -> tuple[int, float, str]:
    return list(Kind).index(concern.kind), concern.since.timestamp() if concern.since else 0, concern.title


def commands_for(followed: Followed, decisions: Iterable[Decision]) -> tuple[list[str], str]:
    """For runs that stand alike, with the caution that goes before them."""
    remedies = [each.remedy for each in decisions if each.remedy]
    return [followed.command(each.arguments) for each in remedies], remedies[0].caution if remedies else ""


def faults(overview: Overview) -> list[str]:
    """Of the subscription itself."""
    followed = overview.followed
    conditions = (each for each in followed.subscription.status.conditions if each.type != "Ready")
    return [
        *([f"Not ready. {followed.unready}"] if followed.unready else []),
        *(f"{each.type} is False. {each.reason}: {each.message}" for each in conditions if each.status == "False"),
        *overview.unreadable[:3],
    ]


def publication(release: PackageRelease) -> tuple[str, str]:
    """The reason and the message for its being published, or not."""
    found = (each for each in release.status.conditions if each.type == "Published")
    return next(((each.reason, each.message) for each in found), (release.status.phase, ""))


def placed(cause: str, releases: Iterable[PackageRelease]) -> str:
    return f"{cause.removesuffix('.')} ({listing(sorted(each.spec.series for each in releases))})."


def _of_builds(overview: Overview) -> Iterator[Concern]:
    def is_stuck(release: PackageRelease) -> bool:
        is_broken = release.status.phase in (ReleasePhase.FAILED, ReleasePhase.BLOCKED) or release.status.obstacle
        return bool(is_broken) and release.key in overview.current

    stuck = sorted(filter(is_stuck, overview.active), key=lambda each: each.key)
    versions = grouped(stuck, lambda each: (each.spec.package, overview.scheme.base(each.key), each.status.phase))
    for (package, version, phase), releases in versions.items():
        builds = [(each.spec.series, build) for each in releases for build in each.status.builds]
        bad = [each for each in builds if build_outcome(each[1].state) in (Outcome.FAILED, Outcome.BLOCKED)]
        causes = grouped(releases, lambda each: publication(each)[1])
        yield Concern(
            Kind.FAILURE if phase is ReleasePhase.FAILED else Kind.HOLD,
            State.FAILED if phase is ReleasePhase.FAILED else State.HELD,
            f"{'publication' if phase is ReleasePhase.PUBLISHING else 'build'} of {package} {version}",
            publication(releases[0])[0],
            " ".join(placed(cause, some) for cause, some in causes.items()),
            min(filter(None, (build.built_at for _, build in bad)), default=releases[0].status.source.created_at),
            commands=[overview.explain_command([each.key for each in releases])],
            members=[each.key for each in releases],
            logs=[(f"{series} {b.architecture}", url) for series, b in bad if (url := b.log_url or b.url)],
        )


def _of_runs(overview: Overview) -> Iterator[Concern]:
    def is_told(run: StageRun) -> bool:
        # One that waits for a failure of the past will only expire.
        state = State.of(run)
        return state in KINDS and (state is not State.BLOCKED or overview.current.issuperset(subjects(run)))

    def alike(run: StageRun) -> tuple[object, ...]:
        """One bad image fails a stage in every series and architecture, and that is one thing to look at."""
        what = _version(overview, run) if run.spec.series else run.name
        return run.spec.stage, run.phase, run.status.reason, what

    for runs in grouped(filter(is_told, overview.standing.values()), alike).values():
        runs.sort(key=lambda run: (run.spec.series or "", run.spec.architecture or ""))
        decisions = [overview.decision(run, is_named=True) for run in runs]
        first, decision = runs[0], decisions[0]
        status = first.status
        places = listing((" ".join(filter(None, [run.spec.series, run.spec.architecture])) for run in runs), 4)
        subject = f"{_version(overview, first)} in {places}" if runs[1:] else first.key.subject
        commands, caution = commands_for(overview.followed, decisions)
        if needs := sorted({name for run in runs for name in overview.unlisted_needs(run)}):
            commands = [overview.followed.command(f"rerun {name}") for name in needs]
            caution = f"To go on without, waive {first.name}. To run what it needs again:"
        kind = min((kind_of(overview, run) for run in runs), key=list(Kind).index)
        yield Concern(
            kind,
            decision.state,
            f"{first.spec.stage} of {subject}",
            decision.reason,
            " ".join([decision.summary, *(_waived_before(overview, runs) if kind is Kind.APPROVAL else ())]),
            status.finished_at or status.pending_since or status.queued_at,
            decision.until,
            decision.last_words,
            commands,
            caution,
            sorted({key for run in runs for key in subjects(run)}),
            runs,
        )


def _waived_before(overview: Overview, runs: Iterable[StageRun]) -> list[str]:
    """Whoever approves takes the earlier stages to have passed."""
    earlier = (each for run in runs for each in overview.waived_before(run))
    return list(dict.fromkeys(f"At {each.spec.stage}, {said}" for each in earlier for said in waivers_of(each)))


def _version(overview: Overview, run: StageRun) -> str:
    keys = subjects(run)
    return f"{keys[0].package} {overview.scheme.base(keys[0])}" if keys else run.key.subject


def _of_groups(overview: Overview) -> Iterator[Concern]:
    """Those that wait for members. One that lacks only a series has a run, which can be waived."""
    waiting = (run for run in overview.standing.values() if run.status.reason == Reason.WAITING_FOR_MEMBERS)
    runs = {(run.spec.stage, run.key.subject): run for run in waiting}
    groups = overview.followed.subscription.status.waiting_groups or ()
    messages = {place: run.status.message or "" for place, run in runs.items()}
    messages |= {(each.stage, each.subject): each.message for each in groups}
    for (stage, subject), message in messages.items():
        concern = Concern(Kind.WAIT, State.WAITING, f"{stage} of {subject}", Reason.WAITING_FOR_MEMBERS, message)
        if run := runs.get((stage, subject)):
            commands, caution = commands_for(overview.followed, [Decision.of(run)])
            concern = concern._replace(commands=commands, caution=caution, members=subjects(run), runs=[run])
        yield concern
