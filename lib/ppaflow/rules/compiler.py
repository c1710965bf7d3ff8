"""From a spec to a Pipeline: defaults and inheritance worked out, and mistakes refused."""

from datetime import timedelta
from graphlib import CycleError, TopologicalSorter

from ppaflow.api.fields import Match
from ppaflow.api.stage import ACTIONS, Order, Per, Trigger
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line
from ppaflow.model.architectures import architecture_fault
from ppaflow.model.archive import Archive
from ppaflow.model.series import SeriesTable
from ppaflow.rules import placeholders
from ppaflow.rules.actions import ACTION_TRAITS
from ppaflow.rules.calendar import BadFreeze, Calendar
from ppaflow.rules.install import job_spec
from ppaflow.rules.match import BadMatch, is_literal, normalise
from ppaflow.rules.pipeline import SUPPORTED, Pipeline, Selector, Step
from ppaflow.rules.schemes import suffix_fault
from ppaflow.rules.triggers import TRAITS, Family


class BadSpec(Stall):
    """`path` leads from the spec to the field at fault, such as ("stages", 2, "needs")."""

    def __init__(self, reason: str, message: str, *path: str | int) -> None:
        super().__init__(reason, message)
        self.path = path


def compile_pipeline(spec: SubscriptionSpec, series: SeriesTable) -> Pipeline:
    """Raises BadSpec. With an empty `series` table, series are taken as written."""
    if spec.webhook and spec.webhook.managed and not spec.credentials_secret_ref:
        message = "webhook.managed needs credentialsSecretRef, with the token of the PPA's owner."
        raise BadSpec("CredentialsRequired", message, "webhook", "managed")
    try:
        match = _checked(spec.match, series)
    except BadMatch as bad:
        raise BadSpec(bad.reason, f"match.{bad.field}: {bad.message}", "match", bad.field) from None
    if spec.series_suffix and (problem := suffix_fault(spec.series_suffix)):
        raise BadSpec("InvalidSeriesSuffix", f"seriesSuffix {problem}", "seriesSuffix")
    pipeline = Pipeline(spec, Archive.parse(spec.archive), match, {})
    for index in _in_order(spec):
        step = _StageCompiler(pipeline, index, series).step()
        pipeline.steps[step.name] = step
    return pipeline


def _checked(written: Match | None, series: SeriesTable) -> Match:
    match = normalise(written or Match(), series)
    for fault in filter(None, map(architecture_fault, match.architectures)):
        raise BadMatch("UnknownArchitecture", fault, "architectures")
    return match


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
        if len(actions := self.stage.actions) != 1:
            raise self.bad((actions or ["name"])[-1], f"give the stage exactly one of {', '.join(ACTIONS)}.")
        self.action, self.traits = actions[0], ACTION_TRAITS[actions[0]]
        self.inherits = bool(self.needs) and not (self.stage.when or self.traits.retries)

    def bad(self, field: str, problem: str, reason: str = "InvalidStage") -> BadSpec:
        return _bad_stage(self.pipeline.spec, self.index, field, problem, reason)

    def step(self) -> Step:
        stage, action = self.stage, self.action
        if self.traits.needs_credentials and not self.pipeline.spec.credentials_secret_ref:
            raise self.bad(action, "give the subscription a credentialsSecretRef.", "CredentialsRequired")
        trigger = self.trigger()
        selector = Selector(
            trigger=trigger,
            per=self.per(trigger),
            scopes=self.scopes(),
            after=self.after(trigger),
            needs=tuple(sorted(set(stage.needs))),
            live=self.pipeline.spec.is_live(stage),
        )
        if selector.per is Per.SET and not (selector.named_packages and all(map(_names_each_package, selector.scopes))):
            raise self.bad("per", "Set needs match.packages to name each package, without globs. Snapshot takes globs.")
        is_grouped = selector.grouped or any(need.selector.grouped for need in self.needs)
        if selector.family is Family.RUN and self.needs and is_grouped:
            raise self.bad("needs", f"grouped stages on {trigger} gather their own failures, so none can need another.")
        self.check_placeholders(selector)
        self.check_install()
        ordered = self.traits.is_ordered and selector.family is Family.SUCCESS
        return Step(
            stage,
            selector,
            action,
            order=stage.order or (Order.VERSIONS if ordered else Order.ANY),
            superseded_ok=stage.waits_long or any(need.superseded_ok for need in self.needs),
            to_series=self.to_series(selector),
            soak=self.soak(),
            freeze=self.freeze(),
        )

    def check_placeholders(self, selector: Selector) -> None:
        # A run about one other run has whatever that one has.
        per = Per.ARCHITECTURE if selector.family is Family.RUN and not selector.grouped else selector.per
        try:
            if job := self.stage.job:
                placeholders.check_job(job.spec, per, ("job", "spec"))
            if install := self.stage.install:
                placeholders.check_job_field(install.image, per, ("install", "image"))
                for key, value in install.node_selector.items():
                    placeholders.check_job_field(value, per, ("install", "nodeSelector", key))
                placeholders.check(install.run, per, at=("install", "run"))
                placeholders.check_job(install.spec, per, ("install", "spec"))
            if notify := self.stage.notify:
                placeholders.check(notify.dump().get("body"), per, at=("notify", "body"))
        except placeholders.BadPlaceholder as bad:
            field = one_line(".".join(map(str, bad.path)))
            message = f"Stage {self.stage.name}, {field}: {bad.message}"
            raise BadSpec(bad.reason, message, "stages", self.index, *bad.path) from None

    def check_install(self) -> None:
        if not (install := self.stage.install):
            return
        if install.upgrade_from and Archive.parse(install.upgrade_from) == self.pipeline.archive:
            raise self.bad("install.upgradeFrom", "a PPA lists only its newest version, so name another PPA.")
        try:
            job_spec(install)
        except Stall as stall:
            raise self.bad("install.spec", stall.message, stall.reason) from None

    def soak(self) -> timedelta:
        soak = parse_duration(self.stage.soak or "0s")
        if soak >= self.pipeline.retention:
            kept = f"records are kept for {self.pipeline.spec.retention}"
            raise self.bad("soak", f"it could never end, since {kept}. Shorten it, or raise the retention.")
        return soak

    def freeze(self) -> Calendar | None:
        try:
            return Calendar.parse(self.stage.freeze) if self.stage.freeze else None
        except BadFreeze as error:
            raise self.bad(f"freeze.{error.field}", str(error)) from None

    def trigger(self) -> Trigger:
        stage, trigger = self.stage, self.traits.trigger or self.stage.when
        if stage.when not in (None, trigger):
            raise self.bad("when", f"{self.action} runs on {trigger}.")
        theirs = {need.selector.trigger for need in self.needs}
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
        allowed = self.traits.pers or TRAITS[trigger].pers
        per = self.stage.per or allowed[0]
        if per not in allowed:
            subject = self.action if self.traits.pers else trigger
            raise self.bad("per", f"{subject} cannot run per {per}; use {' or '.join(allowed)}, or leave per out.")
        return per

    def scopes(self) -> tuple[tuple[Match, ...], ...]:
        try:
            own = _checked(self.stage.match, self.series)
        except BadMatch as bad:
            raise self.bad(f"match.{bad.field}", bad.message, bad.reason) from None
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
            raise self.bad("per", "a copy takes every architecture; use Release, Version, Set or Snapshot.")
        if not promote.series:
            if len(set(promote.route(self.pipeline.archive))) == 1:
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
