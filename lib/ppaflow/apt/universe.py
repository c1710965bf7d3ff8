"""One series and architecture as a formula, in which each change is a variable that can be turned on and off."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import combinations

from pysat.solvers import Minisat22

from ppaflow.apt.changes import Change, Target
from ppaflow.apt.errors import Unreadable
from ppaflow.apt.packages import Choice, Package, Relation, is_version
from ppaflow.model.versions import by_version, compare

MAX_CONFLICTS = 200_000
"""Of the solver, for one package. Real ones need a handful."""


@dataclass(eq=False, slots=True)
class Node:
    package: Package
    home: str
    added_by: Change | None = None
    removed_by: tuple[Change, ...] = ()
    number: int = 0
    """Its variable, once something that is checked may need it."""
    needs: list[tuple[Choice, tuple["Node", ...]]] = field(default_factory=list)

    def is_there(self, chosen: Set[Change]) -> bool:
        return (not self.added_by or self.added_by in chosen) and chosen.isdisjoint(self.removed_by)


class Universe:
    def __init__(
        self, target: Target, changes: Sequence[Change], pending: Sequence[Change], assume: Sequence[str]
    ) -> None:
        self.target = target
        self._assume = assume
        self._place = place = target.series, target.architecture
        here = dict.fromkeys(change for change in changes if self._lands(change))
        self._switches = {change: number for number, change in enumerate(here, 1)}
        self._own: dict[str, list[Node]] = defaultdict(list)
        self._others: dict[str, list[Node]] = {}
        self._known: dict[Package, Node] = {}
        self._providers: dict[Relation, tuple[Node, ...]] = {}
        self._users: dict[Node, list[Node]] = defaultdict(list)
        self._nodes: list[Node] = []
        self._before: dict[Node, bool] = {}

        held = target.destination.packages()
        versions = {(each.source, each.source_version) for each in held if is_version(each.source_version)}
        self._latest = dict(sorted(versions, key=lambda pair: by_version(pair[1])))
        for change in filter(self._lands, pending):
            held = [*(each for each in held if not self._replaces(change, each)), *change.binaries[place]]
        home = target.destination.name
        own = [Node(package, home) for package in dict.fromkeys(held)]
        own += (Node(package, home, change) for change in self._switches for package in change.binaries[place])
        self._link(own)

        removed = [node for node in own if node.removed_by and not node.added_by]
        self.essential = [node for node in own if node.package.is_essential]
        # More packages to choose from harm none, unless they have to be installed.
        at_risk = own if removed or any(node.added_by for node in self.essential) else []
        copied = [node for node in own if node.added_by and place not in node.added_by.incidental]
        self._roots = copied + [node for node in at_risk if not node.added_by]
        self.essential += (self._node(each, listing.name) for listing in target.beside for each in listing.essential())
        self._expand([*self._roots, *self.essential])
        self._solver = Minisat22(bootstrap_with=self.clauses(self._nodes))
        self._solver.append_formula([-a.number, -b.number] for a, b, _ in self.conflicts(self._nodes))
        self._affected = {change: self._affected_by(change, own) for change in self._switches}
        self.size = len(self._nodes)
        for spent in (self._others, self._known, self._providers, self._users):
            spent.clear()

    def close(self) -> None:
        self._solver.delete()
        # They refer to each other, and would stay until the next full collection.
        for node in self._nodes:
            node.needs.clear()

    def broken(self, new: Collection[Change], done: Collection[Change] = ()) -> Iterator[tuple[Node, list[Change]]]:
        """What `new` affects, has to be installable and is not, with the changes whose choice is to blame."""
        chosen = {*done, *new}
        affected = set().union(*(self._affected.get(change, ()) for change in new))
        waiting = {node.number: node for node in self._roots if node in affected and node.is_there(chosen)}
        while waiting:
            node = waiting.pop(next(iter(waiting)))
            # An installation that takes in many of the others settles them too.
            self._solver.set_phases(hoped := list(waiting))
            is_installable = self.is_installable(node, chosen)
            self._solver.set_phases([-number for number in hoped])
            if is_installable:
                model = self._solver.get_model()
                waiting = {n: each for n, each in waiting.items() if n > len(model) or model[n - 1] < 0}
                continue
            core = {abs(literal) for literal in self._solver.get_core() or ()}
            blamed = [change for change, number in self._switches.items() if number in core]
            if not self._was_broken(node):
                yield node, [*blamed, *node.removed_by, *filter(None, [node.added_by])]

    def is_installable(self, node: Node, chosen: Set[Change]) -> bool:
        self._solver.conf_budget(MAX_CONFLICTS)
        answer: bool | None = self._solver.solve_limited([*self.switches(chosen), node.number], expect_interrupt=True)
        if answer is None:
            raise Unreadable(f"The dependencies of {node.package} are too tangled to check.")
        return answer

    def switches(self, chosen: Set[Change]) -> list[int]:
        return [number if change in chosen else -number for change, number in self._switches.items()]

    def clauses(self, nodes: Iterable[Node]) -> Iterator[list[int]]:
        """All but the conflicts."""
        for node in nodes:
            if node.package.is_malformed:
                yield [-node.number]
            yield from ([-node.number, -literal] for literal in self._absence(node))
            yield from ([-node.number, *(each.number for each in providers)] for _, providers in node.needs)
        for node in self.essential:
            versions = (each.number for each in self.essential if each.package.name == node.package.name)
            yield [*self._absence(node), *versions]

    def conflicts(self, nodes: Collection[Node]) -> Iterator[tuple[Node, Node, Relation | None]]:
        """With no relation, the two are versions of one package."""
        named: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            for name in {node.package.name, *(each.name for each in node.package.provides)}:
                named[name].append(node)
        for name, called in named.items():
            yield from ((a, b, None) for a, b in combinations((n for n in called if n.package.name == name), 2))
        for node in nodes:
            for relation in node.package.conflicts:
                for other in named.get(relation.name, ()):
                    if other.package.name != node.package.name and other.package.satisfies(relation, self._place[1]):
                        yield node, other, relation

    def _absence(self, node: Node) -> list[int]:
        """The literals of which any one keeps it out of the destination."""
        added = [-self._switches[node.added_by]] if node.added_by else []
        return added + [self._switches[change] for change in node.removed_by]

    def _link(self, own: list[Node]) -> None:
        touching: dict[tuple[str, str], list[Change]] = defaultdict(list)
        for change in self._switches:
            for key in {("source", change.source), *(("name", each.name) for each in change.binaries[self._place])}:
                touching[key].append(change)
        for node in own:
            package, adder = node.package, node.added_by
            node.removed_by = tuple(
                change
                for change in dict.fromkeys(touching["source", package.source] + touching["name", package.name])
                if change is not adder
                and self._replaces(change, package)
                and not (adder and adder.source == change.source and not _is_older(adder.version, change.version))
            )
            for name in {package.name, *(each.name for each in package.provides)}:
                self._own[name].append(node)

    def _lands(self, change: Change) -> bool:
        """Launchpad keeps an older version's Architecture: all binaries for as long as its other ones."""
        older = self.target.destination.binaries(change.source) if self._place in change.incidental else ()
        return self._place in change.binaries and all(each.architecture == "all" for each in older)

    def _is_left_over(self, change: Change, package: Package) -> bool:
        """An earlier version dropped it, so this one does not."""
        own = package.source_version
        return _is_older(own, self._latest.get(package.source, own)) and _is_older(own, change.version)

    def _replaces(self, change: Change, package: Package) -> bool:
        return (package.source == change.source and not self._is_left_over(change, package)) or any(
            each.name == package.name and _is_older(package.version, each.version)
            for each in change.binaries[self._place]
        )

    def _node(self, package: Package, home: str) -> Node:
        """The same stanza in two pockets is one package."""
        return self._known.get(package) or self._known.setdefault(package, Node(package, home))

    def _satisfying(self, relation: Relation) -> tuple[Node, ...]:
        if relation not in self._providers:
            name = relation.name
            if name not in self._others:
                beside = self.target.beside
                self._others[name] = [self._node(each, other.name) for other in beside for each in other.called(name)]
            called = dict.fromkeys((*self._own.get(name, ()), *self._others[name]))
            self._providers[relation] = tuple(n for n in called if n.package.satisfies(relation, self._place[1]))
        return self._providers[relation]

    def _expand(self, waiting: list[Node]) -> None:
        while waiting:
            if (node := waiting.pop()).number:
                continue
            self._nodes.append(node)
            node.number = len(self._switches) + len(self._nodes)
            for choice in node.package.depends:
                if any(fnmatchcase(each.name, glob) for glob in self._assume for each in choice):
                    continue
                providers = tuple(provider for relation in choice for provider in self._satisfying(relation))
                node.needs.append((choice, providers))
                waiting += providers
                for provider in providers:
                    self._users[provider].append(node)

    def _affected_by(self, change: Change, own: list[Node]) -> set[Node]:
        added = {node for node in own if node.added_by is change}
        waiting = [node for node in own if change in node.removed_by]
        affected = set(waiting)
        while waiting:
            users = set(self._users.get(waiting.pop(), ())) - affected
            affected |= users
            waiting += users
        affected |= added
        return set(self._roots) if affected.intersection(self.essential) else affected.intersection(self._roots)

    def _was_broken(self, node: Node) -> bool:
        """It, or for a copied binary each version that the destination has."""
        name = node.package.name
        earlier = [n for n in self._own[name] if n.package.name == name and not n.added_by] if node.added_by else [node]
        for each in earlier:
            if each not in self._before:
                # It has no variable if nothing is removed, and so it is later than the copied one.
                self._before[each] = not each.number or self.is_installable(each, frozenset())
        return bool(earlier) and not any(self._before[each] for each in earlier)


def _is_older(version: str, other: str) -> bool:
    return not is_version(version) or (is_version(other) and compare(version, other) < 0)
