"""What a subscription would have run."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.base.clock import utc_now
from ppaflow.base.text import listing
from ppaflow.gather.past import Past
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.triggers import Family
from ppaflow.store.cache import Cache
from ppaflow_cli import launchpad
from ppaflow_cli.commands.preview.replay import replay
from ppaflow_cli.linting.report import Report
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, moment, print_each
from ppaflow_cli.running import Exit, Stop


class Preview(NamedTuple):
    name: str
    pipeline: Pipeline
    releases: int
    runs: Sequence[StageRun]

    @property
    def unknowable(self) -> list[str]:
        """Launchpad keeps no rejected uploads, and cannot know how a run would have ended."""
        steps = self.pipeline.steps.values()
        return [step.name for step in steps if step.selector.family in (Family.UPLOAD, Family.RUN)]

    def not_before(self, run: StageRun) -> datetime | None:
        """If soaks or freezes would have held it."""
        is_held = any(step.soak or step.freeze for step in self.pipeline.steps.values())
        start = self.pipeline.earliest_starts(_time(run))[run.spec.stage] if is_held else None
        return start if start != _time(run) else None

    def dump(self) -> Json:
        runs = [run.spec.but(subscription=self.name).dump() | _outcome(run, self.not_before(run)) for run in self.runs]
        head = {"subscription": self.name, "archive": str(self.pipeline.archive), "releases": self.releases}
        return head | {"runs": runs, "notPreviewed": self.unknowable}


def _time(run: StageRun) -> datetime:
    return run.status.finished_at or run.status.triggered_at or utc_now()


def _outcome(run: StageRun, not_before: datetime | None) -> Json:
    status = run.status
    return {
        "time": _time(run),
        "notBefore": not_before,
        "action": status.action,
        "wouldRun": run.phase is RunPhase.SHADOWED,
        "members": [member.dump() for member in status.members],
        "message": status.message,
    }


async def preview(file: str, since: datetime, token: Token, output: Format) -> Exit:
    report = Report()
    report.read(file)
    async with launchpad.connect() as client:
        if report.specs and not report.errors:
            report.check_meaning(await client.series())
        if report.errors:
            raise Stop(str(report.errors[0]).replace(": error:", ":", 1))
        if not report.specs:
            raise Stop(f"{file} has no PPASubscription. `ppaflow init` prints one.")
        named = [(document.value["metadata"]["name"], spec) for document, spec in report.specs]
        previews = [await _preview(client, token, name, spec, since) for name, spec in named]
    print_each(previews, partial(_show, since=since), output, "subscriptions", since=since)
    return Exit.OK


async def _preview(client: Client, token: Token, name: str, spec: SubscriptionSpec, since: datetime) -> Preview:
    series = await client.series()
    pipeline = compile_pipeline(spec, series)
    reader = Reader(client, pipeline.archive, token)
    past = Past(reader, pipeline)
    async with launchpad.explained(reader):
        await past.since(since)
    await past.read(series, Cache(None))
    accepted = len({key for key, source in past.sources if source.created_at >= since})
    return Preview(name, pipeline, accepted, replay(spec, series, await past.reached(), since, utc_now()))


def _show(screen: Screen, preview: Preview, since: datetime) -> None:
    followed = f"{count(preview.releases, 'release')} of {preview.pipeline.archive}"
    screen.line(f"{preview.name}: {followed} since {moment(since)} UTC", style="bold")
    screen.line()
    if preview.runs:
        rows = ([moment(_time(run)), run.spec.stage, _subject(run, preview.not_before(run))] for run in preview.runs)
        screen.table(rows, ["TIME", "STAGE", "FOR"])
        screen.line()
    totals = Counter(run.spec.stage for run in preview.runs if run.phase is RunPhase.SHADOWED)
    screen.table(
        (
            [name, step.selector.trigger, step.action, "unknown" if name in preview.unknowable else str(totals[name])]
            for name, step in preview.pipeline.steps.items()
        ),
        ["STAGE", "WHEN", "ACTION", "RUNS"],
    )
    screen.line()
    screen.line(
        "This takes every run to succeed at once and be approved. Launchpad keeps no rejected upload, and no failure "
        "that was retried since."
    )


def _subject(run: StageRun, not_before: datetime | None) -> str:
    series = "" if run.spec.series else f" ({listing(member.series for member in run.status.members)})"
    held = "" if run.phase is RunPhase.SHADOWED else f". {run.phase}: {run.status.message}"
    later = f", not before {moment(not_before)}" if not_before else ""
    return f"{run.key.subject}{series}{held or later}"
