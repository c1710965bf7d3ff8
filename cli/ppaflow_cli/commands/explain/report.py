"""Why a stage ran, or did not."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ppaflow.api.base import Json
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease, Release
from ppaflow.api.run import StageRun
from ppaflow.base.clock import stamp
from ppaflow.base.names import package_selector
from ppaflow.base.text import listing
from ppaflow.launchpad.session import Token
from ppaflow.model.versions import by_version
from ppaflow.rules import progress
from ppaflow.rules.explain import Decision, decisions, runs_for
from ppaflow.rules.version_forms import is_glob
from ppaflow_cli import inputs, launchpad
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.access import Cluster, Followed
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.commands.explain.version import Version
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, print_each
from ppaflow_cli.overview import timeline
from ppaflow_cli.overview.concerns import commands_for
from ppaflow_cli.running import Exit, Stop

MOST_UNPLACED = 10
"""Deliveries that name the package but no version."""
DELIVERY = r"[0-9]+(-[0-9a-f]{8})?"


@dataclass
class Section:
    """A release, or what stands in its place, with each stage's decision."""

    subject: str
    reason: str
    message: str
    decisions: Sequence[Decision] = ()
    series: str | None = None


@dataclass
class Explanation:
    followed: Followed
    title: str
    entries: list[timeline.Entry]
    sections: list[Section]
    notes: list[str] = field(default_factory=list)

    def dump(self) -> Json:
        return {
            "namespace": self.followed.namespace,
            "subscription": self.followed.name,
            "archive": str(self.followed.archive),
            "subject": self.title,
            "timeline": [entry._asdict() for entry in self.entries],
            "findings": [vars(each) | {"decisions": list(map(self._dump, each.decisions))} for each in self.sections],
            "notes": self.notes,
        }

    def _dump(self, decision: Decision) -> Json:
        return decision.dump() | {"commands": commands_for(self.followed, [decision])[0]}


async def explain(where: Where, subject: str, series: Sequence[str], token: Token, output: Format) -> Exit:
    subject = subject.strip()
    named = None
    if not re.fullmatch(DELIVERY, subject):
        name, spelling, placed = inputs.placed_package(subject)
        named, series = (name, spelling), [*series, *filter(None, [placed])]
    async with access.connect(where) as cluster, launchpad.connect() as client:
        subscriptions = await cluster.some_subscriptions()
        if not named and await _is_package(subscriptions, subject):
            named = subject, None
        if named:
            found = await asyncio.gather(*(Version(each, *named).read(client, token) for each in subscriptions))
            # Subscriptions to other PPAs would only bury the answer.
            concerned = [each for each in found if each.releases or each.events or _without_release(each)] or found
            explanations = [_of_version(each, series) for each in concerned]
        else:
            followed, event = await _delivery(cluster, subscriptions, subject)
            package, version = event.status.package, event.status.version
            is_named = re.fullmatch(inputs.PACKAGE, package or "") and re.fullmatch(inputs.VERSION, version or "")
            known = await Version(followed, package, version).read(client, token) if package and is_named else None
            explanations = [await _of_delivery(followed, event, known, series)]
    print_each(explanations, _show, output, "explanations")
    return Exit.OK


async def _is_package(subscriptions: list[Followed], name: str) -> bool:
    """Some packages, such as 2048, are named like a delivery."""
    selector = package_selector([name])
    return any(await asyncio.gather(*(each.records.unparsed(PackageRelease, selector) for each in subscriptions)))


async def _delivery(cluster: Cluster, subscriptions: list[Followed], name: str) -> tuple[Followed, PackageUploadEvent]:
    for namespace in sorted({each.namespace for each in subscriptions}):
        if stored := await cluster.kube.get(PackageUploadEvent.resource, namespace, name):
            event = PackageUploadEvent.model_validate(stored)
            for each in subscriptions:
                if (each.namespace, each.name) == (namespace, event.spec.subscription):
                    return each, event
            raise Stop(f"Delivery {name} went to another subscription, {event.spec.subscription}.", Exit.FAILED)
    raise Stop(
        f"Delivery {name} is not stored in {cluster.place}: it never arrived, was refused, or has been pruned. "
        "`ppaflow doctor` shows what Launchpad says of its deliveries.",
        Exit.NEVER_APPEARED,
    )


async def _of_delivery(
    followed: Followed, event: PackageUploadEvent, known: Version | None, series: Sequence[str]
) -> Explanation:
    status = event.status
    message = status.message or "The operator has not processed it yet."
    section = Section(f"delivery {event.name}", status.phase, message)
    if known:
        explanation = _of_version(known, series)
        explanation.sections.insert(0, section)
        return explanation
    if upload := (event.spec.package_upload or "").rpartition("/")[2]:
        runs = await followed.runs("spec.version=")
        section.decisions = [Decision.of(run) for run in runs if run.spec.upload == upload]
    return Explanation(followed, section.subject, [timeline.of_event(event)], [section], followed.idleness)


def _of_version(known: Version, spellings: Sequence[str]) -> Explanation:
    followed = known.followed
    series = [known.facts.series.resolve(each) for each in spellings]
    releases = [each for each in known.releases if not series or each.key.series in series]
    bases = {known.scheme.base(each.key) for each in known.releases}
    typed = None if is_glob(known.version or "") else known.version
    title = " ".join(filter(None, [known.package, typed or max(bases, key=by_version, default=known.version)]))
    sections = [_of_release(known, each) for each in releases]
    if not known.releases:
        sections.append(_of_absence(known, title))
    elif missing := [name for name in series if all(each.key.series != name for each in releases)]:
        message = f"Waiting for {listing(missing)}, found in {listing(r.key.series for r in known.releases)}."
        sections.append(Section(title, "InAnotherSeries", message))
    runs = list({run.name: run for each in releases for run in runs_for(known.facts, each.key)}.values())
    runs += [] if known.releases else _without_release(known)
    accepted = min((each.source.created_at for each in releases), default=None)
    events = [each for each in known.events if not series or each.status.series in (None, *series)]
    unplaced = (e for e in events if not e.status.version and (not accepted or e.spec.received_at >= accepted))
    unplaced_few = sorted(unplaced, key=lambda event: event.spec.received_at, reverse=not accepted)[:MOST_UNPLACED]
    entries = [
        *(entry for release in releases for entry in timeline.of_release(release)),
        *map(timeline.of_event, [*(each for each in events if each.status.version), *unplaced_few]),
        *(entry for run in runs for entry in timeline.of_run(run)),
    ]
    entries.sort(key=lambda entry: entry.time)
    return Explanation(followed, title, entries, sections, known.notes + followed.idleness)


def _of_release(known: Version, release: Release) -> Section:
    key, facts = release.key, known.facts
    whole = facts.pipeline.whole
    message = progress.conditions(release, whole)[-1].message
    stages = list(decisions(facts, release, known.followed.unready))
    return Section(str(key), progress.phase(release, whole), message, stages, key.series)


def _without_release(known: Version) -> list[StageRun]:
    runs = known.facts.history(known.package).runs.values()
    return [run for run in runs if run.spec.version == known.version]


def _of_absence(known: Version, title: str) -> Section:
    ran = list(map(Decision.of, _without_release(known)))
    if any(each.spec.status == "REJECTED" and each.status.version for each in known.events):
        return Section(title, "Rejected", "Launchpad rejected the upload, and e-mailed the uploader why.", ran)
    if not known.has_launchpad:
        return Section(title, "NotRecorded", "The cluster has no record of it.", ran)
    message = f"It was never uploaded to {known.followed.archive}, or was rejected.{known.hint}"
    if refusal := known.facts.pipeline.whole.refusal(known.package, known.version):
        message += f" It would be filtered out: {refusal}."
    return Section(title, "NeverUploaded", message, ran)


def _told(decision: Decision) -> str:
    until = stamp(decision.until) if decision.until else ""
    return decision.summary if until in decision.message else f"{decision.summary} It is held until {until}."


def _show(screen: Screen, explanation: Explanation) -> None:
    followed = explanation.followed
    mode = followed.spec.mode
    screen.line(f"{explanation.title} in {followed.archive} ({followed}, {mode})", style="bold")
    for note in explanation.notes:
        screen.line(note, style="yellow")
    if explanation.entries:
        screen.line()
        timeline.show(screen, explanation.entries)
    for section in explanation.sections:
        screen.line()
        screen.line(f"{section.subject}: {section.reason}. {section.message}".strip(), hang=4)
        rows = [[" ".join(filter(None, each[:2])), each.phase, _told(each)] for each in section.decisions]
        widths = [max((len(row[column]) for row in rows), default=0) for column in (0, 1)]
        for row, decision in zip(rows, section.decisions, strict=True):
            screen.table([row], indent=2, widths=widths)
            screen.quote(decision.last_words, 6)
            screen.commands(*commands_for(followed, [decision]), 6)
