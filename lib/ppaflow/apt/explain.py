"""Why a package cannot be installed, in a sentence."""

from collections import deque
from collections.abc import Sequence, Set

from pysat.solvers import Minisat22

from ppaflow.apt.changes import Change, Finding
from ppaflow.apt.packages import Choice
from ppaflow.apt.universe import Node, Universe

LONGEST_WORDS = 200
"""Of a name or a relation, which anyone who uploads can choose."""
NAMED_CONFLICTS = 3


def explain(universe: Universe, root: Node, chosen: Set[Change]) -> Finding:
    subject = _words(root.package) if root.added_by else f"{_words(root.package)} in {root.home}"
    needs, sentence = _missing(universe, root, chosen, subject) or (None, _conflict(universe, root, chosen, subject))
    target, package = universe.target, root.package
    return Finding(
        target.series, target.architecture, package.name, package.version, bool(root.added_by), needs, sentence
    )


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _words(thing: object) -> str:
    text = "".join(letter if letter.isprintable() else "?" for letter in str(thing)[: LONGEST_WORDS + 1])
    return text if len(text) <= LONGEST_WORDS else text[:LONGEST_WORDS] + "..."


def _missing(universe: Universe, root: Node, chosen: Set[Change], subject: str) -> tuple[str | None, str] | None:
    """The nearest dependency that nothing satisfies, along dependencies of which no alternative can be installed."""
    waiting, seen = deque([(root, root)]), {root}
    while waiting:
        node, first = waiting.popleft()
        through = f" (through {_words(first.package.name)})" if first is not node else ""
        if node.package.is_malformed:
            if node is root:
                return None, f"{subject} has a control field that cannot be parsed."
            return (
                None,
                f"{subject} needs {_words(node.package)}{through}, whose entry in {node.home} cannot be parsed.",
            )
        needs = [(choice, all_, [each for each in all_ if each.is_there(chosen)]) for choice, all_ in node.needs]
        for choice, providers, there in needs:
            if not there:
                text = _words(" | ".join(map(str, choice)))
                chain = "" if node is root else f" {_words(node.package)}{through}, and that needs"
                return text, f"{subject} needs{chain} {text}, which {_lack(universe, root, choice, providers, chosen)}"
        for _, _, there in needs:
            if not seen.issuperset(there) and not any(universe.is_installable(each, chosen) for each in there):
                waiting += ((each, each if node is root else first) for each in there if each not in seen)
                seen.update(there)
    return None


def _lack(universe: Universe, root: Node, choice: Choice, providers: Sequence[Node], chosen: Set[Change]) -> str:
    target = universe.target
    places = [target.destination.name, *(each.name for each in target.beside)]
    for gone in providers:
        if not gone.added_by:
            change = next(change for change in gone.removed_by if change in chosen)
            cause = f"{_words(change.source)} {_words(change.version)} replaces {_words(gone.package)}"
            return f"{listed(places)} would lack once {cause}.{_successor(universe, root)}"
    lack = f"{listed(places)} {'lack' if target.beside else 'lacks'}."
    for listing in target.elsewhere:
        for relation in choice:
            for package in listing.called(relation.name):
                if package.satisfies(relation, target.architecture):
                    return f"{lack} {_words(package.source)} {_words(package.source_version)} in {listing.name} has it."
    return lack


def _successor(universe: Universe, root: Node) -> str:
    for listing in () if root.added_by else universe.target.elsewhere:
        for package in listing.binaries(root.package.source):
            if package.source_version != root.package.source_version:
                return f" {listing.name} has {_words(package.source)} {_words(package.source_version)}."
    return ""


def _conflict(universe: Universe, root: Node, chosen: Set[Change], subject: str) -> str:
    """Names conflicts that are enough to keep it out, and of which none can be left off."""
    nodes = list(dict.fromkeys([root, *universe.essential]))
    seen = set(nodes)
    for node in nodes:
        more = dict.fromkeys(each for _, providers in node.needs for each in providers if each not in seen)
        seen.update(more)
        nodes += more
    there = [node for node in nodes if node.is_there(chosen)]
    switches = universe.switches(chosen)
    conflicts = dict(enumerate(universe.conflicts(there), len(switches) + max(node.number for node in nodes) + 1))
    with Minisat22(bootstrap_with=universe.clauses(nodes)) as solver:
        solver.append_formula([literal] for literal in (*switches, root.number))
        solver.append_formula([-number, -a.number, -b.number] for number, (a, b, _) in conflicts.items())
        solver.solve(list(conflicts))
        core = sorted(solver.get_core() or ())
        for number in list(core):
            if not solver.solve(rest := [each for each in core if each != number]):
                core = rest
    causes = [
        f"{_words(a.package)} conflicts with {_words(b.package)}"
        if relation
        else f"it needs both {_words(a.package)} and {_words(b.package)}"
        for a, b, relation in (conflicts[number] for number in core[:NAMED_CONFLICTS])
    ]
    cause = listed(causes) if causes else "an essential package cannot"
    verb = "cannot be installed" if root.added_by else "could no longer be installed"
    return f"{subject} {verb}, because {cause}.{_successor(universe, root)}"
