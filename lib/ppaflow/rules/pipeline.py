"""A subscription's stages, as the rules use them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from ppaflow.api.caching import Caching
from ppaflow.api.fields import Match
from ppaflow.api.release import ReleaseKey
from ppaflow.api.stage import Order, Per, Stage, Trigger
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.base.clock import parse_duration
from ppaflow.model.archive import Archive
from ppaflow.rules.actions import ACTION_TRAITS, ActionTraits
from ppaflow.rules.calendar import Calendar
from ppaflow.rules.match import is_literal, mismatch
from ppaflow.rules.triggers import TRAITS, Family, fewest_event_types

SUPPORTED = "Supported"


class Selector(Caching):
    """All that decides which runs a stage gets. A change to it moves the stage's horizon."""

    trigger: Trigger
    per: Per = Per.RELEASE
    scopes: tuple[tuple[Match, ...], ...] = ((),)
    """It selects what passes every match of some scope. There is a scope for each stage it inherits from."""
    after: timedelta | None = None
    needs: tuple[str, ...] = ()
    live: bool = False

    @cached_property
    def family(self) -> Family:
        return TRAITS[self.trigger].family

    @cached_property
    def grouped(self) -> bool:
        return self.per.is_group

    @cached_property
    def outlook(self) -> str:
        """Equal for selectors that see the same releases and verdicts, as the stages of a chain do."""
        return self.model_dump_json(exclude={"per", "needs", "live"})

    @cached_property
    def named_packages(self) -> tuple[str, ...]:
        names = {name for scope in self.scopes for match in scope for name in match.packages if is_literal(name)}
        return tuple(sorted(name for name in names if not self.refusal(name)))

    @cached_property
    def named_series(self) -> set[str]:
        """A glob on numbers brings the names that it matches along, and those were not named."""
        matches = (match.series for scope in self.scopes for match in scope)
        return {
            name for names in matches if not any(n[0].isdigit() for n in names) for name in filter(is_literal, names)
        }

    def on(self, trigger: Trigger) -> "Selector":
        return self if trigger is self.trigger else self.but(trigger=trigger)

    def packages_of(self, package: str | None) -> tuple[str, ...]:
        """Those of a group whose run is stored under `package`."""
        return (package,) if package else self.named_packages

    def refusal(self, *values: str | None) -> str | None:
        """Why it does not select this package, version, series and architecture."""
        refusal = mismatch(self.scopes[0], *values) if self.scopes[0] else None
        return refusal if refusal and all(mismatch(scope, *values) for scope in self.scopes[1:]) else None

    def of(self, keys: Iterable[ReleaseKey]) -> Iterable[ReleaseKey]:
        """Those that it selects."""
        return (key for key in keys if not self.refusal(*key)) if all(self.scopes) else keys

    def keeping(self, members: Collection[ReleaseKey], per: Per) -> "Selector":
        """For a group's run, which stays eligible if `per` is edited, or the match narrowed past all its members."""
        if not members or (per is self.per and any(not self.refusal(*member) for member in members)):
            return self
        packages, _, series = (tuple(sorted(set(each))) for each in zip(*members, strict=True))
        own = Match(packages=packages, series=series)
        scopes = ((own, *(Match(architectures=match.architectures) for match in scope)) for scope in self.scopes)
        return self.but(scopes=tuple(scopes), per=per)

    def requires(self, key: ReleaseKey, architecture: str) -> bool:
        if not self._filters_architectures:
            return True
        # A run that exists stays eligible even if the match has since been narrowed past its release.
        scopes = [scope for scope in self.scopes if not mismatch(scope, *key)] or self.scopes
        return any(not mismatch(scope, architecture=architecture) for scope in scopes)

    @cached_property
    def _filters_architectures(self) -> bool:
        return any(match.architectures for scope in self.scopes for match in scope)


@dataclass(frozen=True)
class Step:
    """A stage, worked out."""

    stage: Stage
    selector: Selector
    action: str
    order: Order
    superseded_ok: bool
    """It or a stage before it waits long, so being superseded meanwhile does not stop it."""
    to_series: tuple[str, ...] = ()
    soak: timedelta = timedelta()
    freeze: Calendar | None = None

    @cached_property
    def name(self) -> str:
        return self.stage.name

    @cached_property
    def action_digest(self) -> str:
        return self.stage.action_digest

    @cached_property
    def traits(self) -> ActionTraits:
        return ACTION_TRAITS[self.action]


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
        return [step for step in self.steps.values() if step.traits.retries and step.selector.live]

    @cached_property
    def set_packages(self) -> frozenset[str]:
        sets = (step.selector for step in self.steps.values() if step.selector.per is Per.SET)
        return frozenset(name for selector in sets for name in selector.named_packages)

    @cached_property
    def snapshots(self) -> list[Selector]:
        return [step.selector for step in self.steps.values() if step.selector.per is Per.SNAPSHOT]

    @cached_property
    def success_groups(self) -> list[Step]:
        steps = self.steps.values()
        return [step for step in steps if step.selector.grouped and step.selector.family is Family.SUCCESS]

    @cached_property
    def spreads(self) -> list[Step]:
        """The stages that copy within the subscription's own PPA."""
        promotions = ((step, step.stage.promote.archive) for step in self.steps.values() if step.stage.promote)
        return [step for step, archive in promotions if not archive or Archive.parse(archive) == self.archive]

    @cached_property
    def dependents(self) -> dict[str, list[Step]]:
        return {name: [step for step in self.steps.values() if name in step.stage.needs] for name in self.steps}

    def leading_to(self, step: Step) -> list[str]:
        """The stage, and all that it needs, directly or not."""
        return self._leading[step.name]

    @cached_property
    def _leading(self) -> dict[str, list[str]]:
        leading = {}
        for stage in self.steps:
            names, seen = [stage], {stage}
            for name in names:
                names += (new := [need for need in dict.fromkeys(self.steps[name].stage.needs) if need not in seen])
                seen.update(new)
            leading[stage] = names
        return leading

    def earliest_starts(self, triggered_at: datetime) -> dict[str, datetime]:
        """Of each stage, by soaks and freezes alone."""
        starts: dict[str, datetime] = {}
        for name, step in self.steps.items():
            soaked = max((starts[need] for need in step.stage.needs), default=triggered_at) + step.soak
            starts[name] = (step.freeze and step.freeze.end(soaked)) or soaked
        return starts

    def is_joint(self, package: str | None) -> bool:
        """Whether it is decided together with others, as part of a set or a snapshot."""
        if package is None or package == "*":
            return bool(self.set_packages or self.snapshots)
        return package in self.set_packages or any(not each.refusal(package) for each in self.snapshots)

    @cached_property
    def local_stages(self) -> set[str]:
        """Those whose runs rest on nothing of other packages. A release can stall because its group waits."""
        local: set[str] = set()
        for name, step in self.steps.items():
            is_wide = step.selector.per in (Per.SET, Per.SNAPSHOT) or step.selector.trigger is Trigger.STALLED
            if not is_wide and local.issuperset(step.stage.needs):
                local.add(name)
        return local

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

    def rests_on(self, step: Step) -> set[str]:
        """The stages whose runs can forbid a start of this one: by order, by using up retries, or by mending."""
        own = [step] if step.order is not Order.ANY or step.traits.retries else []
        mending = self.retries if step.selector.trigger is Trigger.RECOVERED else []
        return {each.name for each in own + mending}
