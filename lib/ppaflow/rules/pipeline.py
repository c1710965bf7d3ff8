"""A subscription's stages, with defaults and inheritance worked out and mistakes refused."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from ppaflow.api.base import Model
from ppaflow.api.fields import Match
from ppaflow.api.release import ReleaseKey
from ppaflow.api.stage import ACTIONS, Mode, Order, Per, Stage, Trigger
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.clock import parse_duration
from ppaflow.errors import Stall
from ppaflow.launchpad.archive import Archive
from ppaflow.rules.match import is_literal, mismatch, normalise
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.triggers import TRAITS, Family, fewest_event_types

SUPPORTED = "Supported"


class BadSpec(Stall):
    """`path` leads from the spec to the field at fault, such as ("stages", 2, "needs")."""

    def __init__(self, reason: str, message: str, *path: str | int) -> None:
        super().__init__(reason, message)
        self.path = path


class Selector(Model):
    """All that decides which runs a stage gets. A change to it moves the stage's horizon."""

    trigger: Trigger
    per: Per = Per.RELEASE
    scopes: tuple[tuple[Match, ...], ...] = ((),)
    """It selects what passes every match of some scope. There is a scope for each stage it inherits from."""
    after: timedelta | None = None
    needs: tuple[str, ...] = ()
    live: bool = False

    @property
    def family(self) -> Family:
        return TRAITS[self.trigger].family

    @property
    def grouped(self) -> bool:
        return self.per in (Per.VERSION, Per.SET)

    @property
    def named_packages(self) -> tuple[str, ...]:
        names = {name for scope in self.scopes for match in scope for name in match.packages if is_literal(name)}
        return tuple(sorted(name for name in names if not self.refusal(name)))

    def refusal(self, *values: str | None) -> str | None:
        """Why it does not select this package, version, series and architecture."""
        refusals = [mismatch(scope, *values) for scope in self.scopes]
        return refusals[0] if all(refusals) else None

    def keeping(self, members: Collection[ReleaseKey]) -> "Selector":
        """For a group's run, which stays eligible even if the match has since been narrowed past all its members."""
        if not members or any(not self.refusal(*member) for member in members):
            return self
        packages, _, series = zip(*members, strict=True)
        own = Match(packages=packages, series=series)
        scopes = ((own, *(Match(architectures=match.architectures) for match in scope)) for scope in self.scopes)
        return self.but(scopes=tuple(scopes))

    def requires(self, key: ReleaseKey, architecture: str) -> bool:
        # A run that exists stays eligible even if the match has since been narrowed past its release.
        scopes = [scope for scope in self.scopes if not mismatch(scope, *key)] or self.scopes
        return any(not mismatch(scope, architecture=architecture) for scope in scopes)


@dataclass(frozen=True)
class Step:
    """A stage, worked out."""

    stage: Stage
    selector: Selector
    action: str
    order: Order
    approved_by_person: bool
    """It or a stage before it needs approval, so being superseded meanwhile does not stop it."""
    to_series: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.stage.name


@dataclass(frozen=True)
class Pipeline:
    spec: SubscriptionSpec
    archive: Archive
    match: Match
    steps: dict[str, Step]
    """Each after those that it needs."""

    @cached_property
    def retention(self) -> timedelta:
        return parse_duration(self.spec.retention)

    @cached_property
    def triggers(self) -> set[Trigger]:
        return {step.selector.trigger for step in self.steps.values()}

    @cached_property
    def event_types(self) -> tuple[str, ...]:
        return fewest_event_types(self.triggers)

    @cached_property
    def retries(self) -> list[Step]:
        return [step for step in self.steps.values() if step.stage.retry_build and step.selector.live]

    @cached_property
    def set_packages(self) -> frozenset[str]:
        sets = (step.selector for step in self.steps.values() if step.selector.per is Per.SET)
        return frozenset(name for selector in sets for name in selector.named_packages)

    @cached_property
    def needs_predecessors(self) -> bool:
        """Whether deciding for a release takes the versions before it."""
        grouped = any(step.selector.grouped for step in self.steps.values())
        return grouped or bool(self.triggers & {Trigger.RECOVERED, Trigger.REMOVED})

    @cached_property
    def whole(self) -> Selector:
        """What the subscription itself follows."""
        return Selector(trigger=Trigger.PUBLISHED, scopes=((self.match,),))

    @cached_property
    def selectors(self) -> list[Selector]:
        return [self.whole, *(step.selector for step in self.steps.values())]


def compile_pipeline(spec: SubscriptionSpec, series: SeriesTable) -> Pipeline:
    """Raises BadSpec. With an empty `series` table, series are taken as written."""
    if spec.webhook and spec.webhook.managed and not spec.credentials_secret_ref:
        message = "webhook.managed needs credentialsSecretRef, with the token of the PPA's owner."
        raise BadSpec("CredentialsRequired", message, "webhook", "managed")
    try:
        match = normalise(spec.match or Match(), series)
    except Stall as unknown:
        raise BadSpec(unknown.reason, f"match.series: {unknown.message}", "match", "series") from None
    pipeline = Pipeline(spec, Archive.parse(spec.archive), match, {})
    for index in _in_order(spec):
        step = _StageCompiler(pipeline, index, series).step()
        pipeline.steps[step.name] = step
    return pipeline


def _names_each_package(scope: tuple[Match, ...]) -> bool:
    """Otherwise the packages that only a glob matches would be left out of the set in silence."""
    wanted = ([pattern for pattern in match.packages if not pattern.startswith("!")] for match in scope)
    return any(patterns and all(map(is_literal, patterns)) for patterns in wanted)


def _bad_stage(spec: SubscriptionSpec, index: int, field: str, problem: str, reason: str = "InvalidStage") -> BadSpec:
    return BadSpec(reason, f"Stage {spec.stages[index].name}, {field}: {problem}", "stages", index, *field.split("."))


def _in_order(spec: SubscriptionSpec) -> list[int]:
    indexes: dict[str, int] = {}
    for index, stage in enumerate(spec.stages):
        if indexes.setdefault(stage.name, index) != index:
            raise _bad_stage(spec, index, "name", "two stages have this name.")
    for index, stage in enumerate(spec.stages):
        if unknown := [need for need in stage.needs if need not in indexes]:
            raise _bad_stage(spec, index, "needs", f"there is no stage {unknown[0]}.")
    try:
        return [indexes[name] for name in TopologicalSorter({s.name: s.needs for s in spec.stages}).static_order()]
    except CycleError as error:
        cycle = error.args[1]
        raise _bad_stage(spec, indexes[cycle[0]], "needs", f"{' -> '.join(cycle)} is a cycle.") from None


class _StageCompiler:
    def __init__(self, pipeline: Pipeline, index: int, series: SeriesTable) -> None:
        self.pipeline = pipeline
        self.index = index
        self.series = series
        self.stage = pipeline.spec.stages[index]
        self.needs = [pipeline.steps[name] for name in self.stage.needs]
        self.inherits = bool(self.needs) and self.stage.when is None and not self.stage.retry_build

    def bad(self, field: str, problem: str, reason: str = "InvalidStage") -> BadSpec:
        return _bad_stage(self.pipeline.spec, self.index, field, problem, reason)

    def step(self) -> Step:
        stage = self.stage
        if len(stage.actions) != 1:
            raise self.bad((stage.actions or ["name"])[-1], f"give the stage exactly one of {', '.join(ACTIONS)}.")
        (action,) = stage.actions
        if (stage.promote or stage.retry_build) and not self.pipeline.spec.credentials_secret_ref:
            raise self.bad(action, "give the subscription a credentialsSecretRef.", "CredentialsRequired")
        trigger = self.trigger()
        mode = stage.mode or self.pipeline.spec.mode
        selector = Selector(
            trigger=trigger,
            per=self.per(trigger),
            scopes=self.scopes(),
            after=self.after(trigger),
            needs=tuple(sorted(set(stage.needs))),
            live=mode is Mode.LIVE or (mode is Mode.NOTIFY and action == "notify"),
        )
        if selector.per is Per.SET and not (selector.named_packages and all(map(_names_each_package, selector.scopes))):
            raise self.bad("per", "Set needs match.packages to name each package, without globs.")
        ordered = action in ("job", "promote") and selector.family is Family.SUCCESS
        return Step(
            stage,
            selector,
            action,
            order=stage.order or (Order.VERSIONS if ordered else Order.ANY),
            approved_by_person=bool(stage.approval) or any(need.approved_by_person for need in self.needs),
            to_series=self.to_series(selector),
        )

    def trigger(self) -> Trigger:
        stage = self.stage
        if stage.retry_build and stage.when not in (None, Trigger.BUILD_FAILED):
            raise self.bad("when", "retryBuild runs on BuildFailed.")
        theirs = {need.selector.trigger for need in self.needs}
        trigger = Trigger.BUILD_FAILED if stage.retry_build else stage.when
        if trigger is None:
            if not theirs:
                raise self.bad("when", "give the stage a trigger, such as Published, or the stages that it needs.")
            if len(theirs) > 1 and any(TRAITS[each].family is not Family.SUCCESS for each in theirs):
                raise self.bad("needs", f"they have different triggers ({', '.join(sorted(theirs))}); set when.")
            trigger = max(theirs, key=list(TRAITS).index)
            if trigger is Trigger.BINARY_ACCEPTED and stage.per is not Per.ARCHITECTURE:
                trigger = Trigger.BUILT
        for other in theirs - {trigger}:
            if {TRAITS[other].family, TRAITS[trigger].family} & {Family.UPLOAD, Family.RUN}:
                raise self.bad("needs", f"a stage on {trigger} cannot need one on {other}.")
        return trigger

    def per(self, trigger: Trigger) -> Per:
        allowed = (Per.ARCHITECTURE,) if self.stage.retry_build else TRAITS[trigger].pers
        per = self.stage.per or allowed[0]
        if per not in allowed:
            subject = "retryBuild" if self.stage.retry_build else trigger
            raise self.bad("per", f"{subject} cannot run per {per}; use {' or '.join(allowed)}, or leave per out.")
        return per

    def scopes(self) -> tuple[tuple[Match, ...], ...]:
        try:
            own = normalise(self.stage.match or Match(), self.series)
        except Stall as unknown:
            raise self.bad("match.series", unknown.message, unknown.reason) from None
        inherited = [scope for need in self.needs for scope in need.selector.scopes] if self.inherits else [()]
        scopes = (dict.fromkeys((self.pipeline.match, *scope, own)) for scope in inherited)
        return tuple(dict.fromkeys(tuple(match for match in scope if match != Match()) for scope in scopes))

    def after(self, trigger: Trigger) -> timedelta | None:
        if trigger is not Trigger.STALLED:
            if self.stage.after:
                raise self.bad("after", "only a stage on Stalled has one.")
            return None
        if self.stage.after:
            return parse_duration(self.stage.after)
        if not self.inherits:
            raise self.bad("after", "say how long a release may take, such as 6h.")
        return self.needs[0].selector.after

    def to_series(self, selector: Selector) -> tuple[str, ...]:
        if not (promote := self.stage.promote):
            return ()
        if selector.family is not Family.SUCCESS:
            raise self.bad("when", f"promote cannot run on {selector.trigger}; use Published.")
        if selector.per is Per.ARCHITECTURE:
            raise self.bad("per", "a copy takes every architecture; use Release, Version or Set.")
        if not promote.series:
            if not promote.archive or Archive.parse(promote.archive) == self.pipeline.archive:
                raise self.bad("promote", "name another archive, or other series.")
            return ()
        given = promote.series if isinstance(promote.series, list | tuple) else [promote.series]
        if not all(isinstance(each, str | float) for each in given):
            raise self.bad("promote.series", f"write a list of series, or {SUPPORTED}.")
        # YAML reads an unquoted 24.10 as 24.1.
        spellings = [each if isinstance(each, str) else f"{each:.2f}" for each in given]
        try:
            return tuple(SUPPORTED if s.strip().title() == SUPPORTED else self.series.resolve(s) for s in spellings)
        except Stall as unknown:
            raise self.bad("promote.series", unknown.message, unknown.reason) from None
