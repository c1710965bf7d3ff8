"""The board's HTML. Every value is escaped, and the pages may load and run only the board's own files."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import jinja2

from ppaflow.api.release import ReleaseKey
from ppaflow.base.clock import stamp, utc_now
from ppaflow.base.grouping import grouped
from ppaflow.base.text import listing, one_line
from ppaflow.rules.explain import AWAITS_APPROVAL
from ppaflow.rules.facts import Facts
from ppaflow.rules.state import State
from ppaflow.store.records import histories
from ppaflow_cli.commands.board.chains import chains, destinations
from ppaflow_cli.commands.board.links import is_web_address, page_name
from ppaflow_cli.commands.board.mirror import Mirror
from ppaflow_cli.commands.board.release import ReleaseView
from ppaflow_cli.output import count, moment, plain
from ppaflow_cli.overview.concerns import Concern, Kind, concerns, faults, in_turn, publication
from ppaflow_cli.overview.records import Overview

ASSETS = Path(__file__).with_name("assets")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'"
)


def _printable(value: object) -> object:
    """Escaping leaves the characters that reverse or hide text. What is HTML already has been through this."""
    return value if hasattr(value, "__html__") else plain(str(value))


def _with_times(message: str) -> Iterator[str | datetime]:
    for index, part in enumerate(re.split(r"\b(2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9:]{8}Z)", message)):
        try:
            yield datetime.fromisoformat(part) if index % 2 else part
        except ValueError:
            yield part


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    finalize=_printable,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"stamp": stamp, "moment": moment, "listing": listing, "one_line": one_line, "counted": count}
_templates.filters["with_times"] = _with_times
_templates.tests["web_address"] = is_web_address
_templates.globals |= {"POLICY": POLICY, "AWAITS_APPROVAL": AWAITS_APPROVAL}
_templates.globals |= {"publication": publication, "destinations": destinations}


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


class Link(NamedTuple):
    text: str
    page: str


class Item(NamedTuple):
    overview: Overview
    concern: Concern

    @property
    def links(self) -> list[Link]:
        versions = self.overview.names(self.concern.members)
        return [Link(text, page_name(self.overview.followed, min(some))) for text, some in versions.items()]


class _Subscription:
    """What is worked out once for each state of a subscription's records."""

    def __init__(self, overview: Overview) -> None:
        self.overview = overview
        self._facts: tuple[State | None, Facts] | None = None
        self._versions: dict[str, list[list[ReleaseKey]]] = {}

    @cached_property
    def items(self) -> list[Item]:
        return [Item(self.overview, each) for each in concerns(self.overview)]

    @cached_property
    def pages(self) -> dict[str, ReleaseKey]:
        return {page_name(self.overview.followed, key): key for key in self.overview.releases}

    def versions(self, package: str) -> list[list[ReleaseKey]]:
        if package not in self._versions:
            keys = (key for key in self.overview.releases if key.package == package)
            self._versions[package] = self.overview.scheme.releases(keys)
        return self._versions[package]

    def facts(self, state: State | None) -> Facts:
        if self._facts is None or self._facts[0] is not state:
            overview, series = self.overview, self.overview.scheme.series
            known = histories(overview.releases.values(), overview.all_runs)
            self._facts = state, overview.followed.facts(overview.followed.pipeline(series)[0], state, series, known)
        return self._facts[1]


class Pages:
    def __init__(self, mirror: Mirror, *, is_live: bool) -> None:
        self._mirror, self._is_live = mirror, is_live
        self._known: dict[Overview, _Subscription] = {}
        self._index = -1, ""

    def index(self) -> str:
        if self._index[0] != self._mirror.revision:
            self._index = self._mirror.revision, self._render_index()
        return self._index[1]

    def release_names(self) -> Iterator[list[str]]:
        """For each version, the names of its page: it has one for each series' spelling."""
        for each in self._subscriptions():
            for package in {key.package for key in each.overview.releases}:
                for keys in each.versions(package):
                    yield sorted({page_name(each.overview.followed, key) for key in keys})

    async def release(self, name: str) -> str | None:
        if not (found := next((each for each in self._subscriptions() if name in each.pages), None)):
            return None
        overview, key = found.overview, found.pages[name]
        followed, versions = overview.followed, found.versions(key.package)
        state = await self._mirror.state(followed)
        place = next(index for index, each in enumerate(versions) if key in each)
        view = ReleaseView(overview, found.facts(state), versions[place])
        near = [*versions[max(place - 3, 0) : place + 3], *versions[place + 3 :][-1:]]
        return self._render(
            "release.html",
            root="../",
            view=view,
            overview=overview,
            items=[each for each in found.items if _needs_person(each) and {*view.keys} & {*each.concern.members}],
            versions=[Link(overview.scheme.base(each[0]), page_name(followed, each[0])) for each in near[::-1]],
            notes=list(_notes(overview, state is None and view.rests_on_horizons)),
        )

    def missing(self) -> str:
        return self._render("missing.html", root="../")

    def _subscriptions(self) -> Sequence[_Subscription]:
        self._known = {each: self._known.get(each) or _Subscription(each) for each in self._mirror.overviews()}
        return list(self._known.values())

    def _render_index(self) -> str:
        subscriptions = self._subscriptions()
        overviews = [each.overview for each in subscriptions]
        items = sorted((item for each in subscriptions for item in each.items), key=lambda item: in_turn(item.concern))
        troubled = {str(each.followed): found for each in overviews if (found := faults(each))}
        troubled |= {"/".join(owner): [f"It cannot be read. {why}"] for owner, why in self._mirror.unreadable.items()}
        return self._render(
            "index.html",
            root="",
            overviews=overviews,
            by_name={str(each.followed): each.followed for each in overviews},
            troubled=troubled,
            items=grouped(items, lambda item: item.concern.kind),
            total=len(troubled) + sum(map(_needs_person, items)),
            chains=list(chains(overviews)),
            followers=grouped(overviews, lambda each: str(each.followed.archive)),
        )

    def _render(self, name: str, **values: object) -> str:
        return _templates.get_template(name).render(mirror=self._mirror, is_live=self._is_live, now=utc_now(), **values)


def _needs_person(item: Item) -> bool:
    return item.concern.kind is not Kind.WAIT


def _notes(overview: Overview, has_guessed: bool) -> Iterator[str]:
    yield from overview.followed.idleness
    if fault := overview.followed.pipeline(overview.scheme.series)[1]:
        yield fault
    if has_guessed:
        yield "The subscription's ConfigMap could not be read, so horizons are taken to be its creation."
    if not overview.scheme.series.by_name:
        yield "Launchpad has not listed Ubuntu's series, so one that is given by its number is not recognised."
