"""Whether changes leave a repository installable, what else would have to go with them, and in which order."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self, TypeVar

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from ppaflow.apt.changes import Change, Finding, Target
from ppaflow.apt.explain import explain, listed
from ppaflow.apt.universe import Universe

__all__ = ["Change", "Check", "Finding", "Target", "Verdict", "judge", "judge_all"]

SHOWN_FINDINGS = 3
KEPT_PACKAGES = 20_000
"""About 50 MiB. A PPA of 2,500 binaries reaches 9,000 in each series and architecture."""
_CHECKER = ThreadPoolExecutor(1, "apt-check")

T = TypeVar("T")


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]
    sentences: tuple[str, ...]
    """The findings without repeats. One that does not hold everywhere says where it does."""
    together: tuple[Change, ...] | None
    """The fewest candidates that make it safe, or None if none do."""
    order: tuple[Change, ...]
    """The changes and `together`, as they are best copied."""

    @property
    def message(self) -> str:
        more = len(self.sentences) - SHOWN_FINDINGS
        return " ".join([*self.sentences[:SHOWN_FINDINGS], *([f"And {more} more."] if more > 0 else [])])


async def judge(
    targets: Sequence[Target],
    changes: Sequence[Change],
    candidates: Sequence[Change] = (),
    pending: Sequence[Change] = (),
    assume: Sequence[str] = (),
) -> Verdict:
    """`pending` are copies that were made, oldest first, and that the destination's index does not show yet."""

    def work() -> Verdict:
        # Most promotions are safe, and need not wait while the candidates' dependencies are read.
        with Check(targets, changes, pending, assume, KEPT_PACKAGES) as check:
            verdict = check.verdict(changes)
        if not (verdict.findings and candidates):
            return verdict
        with Check(targets, [*changes, *candidates], pending, assume, KEPT_PACKAGES) as check:
            together = check.choose(changes, candidates)
            return (
                replace(verdict, together=together, order=check.order([*changes, *together])) if together else verdict
            )

    return await _in_thread(work)


async def judge_all(
    targets: Sequence[Target], changes: Sequence[Change], pending: Sequence[Change] = (), assume: Sequence[str] = ()
) -> tuple[tuple[Change, ...], dict[Change, Verdict]]:
    """As many as can go, in order, and why each of the others cannot go with them."""

    def work() -> tuple[tuple[Change, ...], dict[Change, Verdict]]:
        with Check(targets, changes, pending, assume) as check:
            going = check.choose((), changes, most=True) or ()
            units = _units(change for change in changes if change not in going)
            verdicts = (Verdict(*check.findings(unit, going), None, tuple(unit)) for unit in units)
            held = {change: verdict for verdict in verdicts for change in verdict.order}
            return check.order(going), held

    return await _in_thread(work)


async def _in_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_CHECKER, work)


class Check:
    """Answers for any subset of `changes`. Those that are given as `done` count as made, and are not judged."""

    def __init__(
        self,
        targets: Sequence[Target],
        changes: Sequence[Change],
        pending: Sequence[Change] = (),
        assume: Sequence[str] = (),
        room: float = math.inf,
    ) -> None:
        """Targets are kept in memory until they hold `room` packages. The rest are built anew for each question."""
        places = {place for change in changes for place in change.binaries}
        self._targets = [target for target in targets if (target.series, target.architecture) in places]
        self._build = partial(Universe, changes=changes, pending=pending, assume=assume)
        self._kept: list[Universe] = []
        for target in self._targets:
            if sum(each.size for each in self._kept) < room:
                self._kept.append(self._build(target))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for universe in self._kept:
            universe.close()

    def _universes(self) -> Iterator[Universe]:
        yield from self._kept
        for target in self._targets[len(self._kept) :]:
            with closing(self._build(target)) as universe:
                yield universe

    def verdict(self, changes: Sequence[Change]) -> Verdict:
        findings, sentences = self.findings(changes)
        return Verdict(findings, sentences, None if findings else (), self.order(changes))

    def findings(
        self, changes: Sequence[Change], done: Sequence[Change] = ()
    ) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
        chosen = {*done, *changes}
        findings = [explain(each, node, chosen) for each in self._universes() for node, _ in each.broken(changes, done)]
        places: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for finding in findings:
            places[finding.sentence].append((finding.series, finding.architecture))
        return tuple(findings), tuple(self._where(found) + sentence for sentence, found in places.items())

    def choose(
        self, changes: Sequence[Change], candidates: Sequence[Change], done: Sequence[Change] = (), most: bool = False
    ) -> tuple[Change, ...] | None:
        """The fewest candidates, or the most, that are safe with `changes`.

        Each choice that fails rules out all that agree with it on the changes to blame.
        """
        numbers = {change: number for number, change in enumerate(dict.fromkeys([*changes, *candidates]), 1)}
        formula = WCNF()
        for change, number in numbers.items():
            formula.append([number if most or change in changes else -number], None if change in changes else 1)
        for unit in _units(change for change in numbers if change not in changes):
            formula.extend([-numbers[one], numbers[other]] for one, other in pairwise([*unit, unit[0]]))
        with RC2(formula) as chooser:
            while (model := chooser.compute()) is not None:
                true = set(model)
                chosen = {change for change, number in numbers.items() if number in true}
                found = ({frozenset(blamed) for _, blamed in each.broken(chosen, done)} for each in self._universes())
                blames = next(filter(None, found), None)
                if not blames:
                    return tuple(change for change in numbers if change in chosen and change not in changes)
                for clause in sorted(
                    sorted(-numbers[c] if c in chosen else numbers[c] for c in blamed if c in numbers)
                    for blamed in blames
                ):
                    if not clause:
                        return None
                    chooser.add_clause(clause)
        return None

    def order(self, changes: Sequence[Change]) -> tuple[Change, ...]:
        """First what is safe by itself. If nothing is, the fewest that are safe together, least harmful first.

        It goes by the targets that are kept, since it asks many questions and no order is unsafe for long.
        """
        done: list[Change] = []
        rest = list(changes)
        while len(rest) > 1:
            before = len(done)
            for change in rest:
                if not any(next(each.broken([change], done), None) for each in self._kept):
                    done.append(change)
            if len(done) == before:
                done += self._least_harm_first(self._few_that_are_safe(rest, done), done)
            rest = [change for change in rest if change not in done]
        return (*done, *rest)

    def _few_that_are_safe(self, rest: Sequence[Change], done: Sequence[Change]) -> Sequence[Change]:
        def around(change: Change, among: Sequence[Change]) -> Sequence[Change]:
            return [change, *(self.choose([change], among, done) or ())]

        # The first may only depend on those that need each other.
        first = around(rest[0], rest)
        return min((around(change, first) for change in first), key=len)

    def _least_harm_first(self, changes: Sequence[Change], done: Sequence[Change]) -> list[Change]:
        def harm(change: Change) -> tuple[int, int]:
            broken = [node for each in self._kept for node, _ in each.broken([*ordered, change], done)]
            return len(broken), sum(not node.added_by for node in broken)

        ordered: list[Change] = []
        while rest := [change for change in changes if change not in ordered]:
            ordered.append(min(rest, key=harm))
        return ordered

    def _where(self, found: Sequence[tuple[str, str]]) -> str:
        checked = [(each.series, each.architecture) for each in self._targets]
        series = {series for series, _ in found}
        if set(found) == {place for place in checked if place[0] in series}:
            return ""
        return f"On {listed(list(dict.fromkeys(architecture for _, architecture in found)))}, "


def _units(changes: Iterable[Change]) -> list[list[Change]]:
    units: dict[Hashable, list[Change]] = defaultdict(list)
    for change in changes:
        units[change if change.group is None else change.group].append(change)
    return list(units.values())
