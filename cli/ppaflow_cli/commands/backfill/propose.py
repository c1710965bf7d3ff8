"""Finds the triggers that have had no run, and requests runs for them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.fields import Match
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.base.text import listing
from ppaflow.gather.past import Past
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.model.versions import by_version
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.explain import why_no_run
from ppaflow.rules.facts import Facts
from ppaflow.rules.match import mismatch, normalise
from ppaflow.rules.occurrences import keys_for, run_of
from ppaflow.rules.pipeline import Step
from ppaflow_cli import inputs, launchpad
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.cluster.choice import check_stage
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.cluster.runs import request
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, print_json
from ppaflow_cli.progress.question import confirm
from ppaflow_cli.running import Exit, Stop


class Wanted(NamedTuple):
    since: datetime | None
    """None is the newest version of each package in each series."""
    stage: str | None
    packages: tuple[str, ...]
    series: tuple[str, ...]


class Proposal(NamedTuple):
    step: Step
    key: RunKey
    earlier: Sequence[StageRun]
    note: str

    def dump(self) -> Json:
        key = {name: value for name, value in self.key._asdict().items() if value}
        key |= {"members": [each._asdict() for each in self.key.members]} if self.key.members else {}
        return key | {"action": self.step.action, "live": self.step.selector.live, "note": self.note}


async def backfill(where: Where, wanted: Wanted, token: Token, yes: bool, dry_run: bool, output: Format) -> Exit:
    screen = Screen(stderr=output is Format.JSON)
    async with access.connect(where) as cluster, launchpad.connect() as client:
        followed, *others = subscriptions = await cluster.some_subscriptions()
        if others or cluster.unreadable:
            raise Stop(f"Name one subscription: {listing([*(s.name for s in subscriptions), *cluster.unreadable])}.")
        if wanted.stage:
            check_stage(wanted.stage, subscriptions)
        proposals = await propose(followed, await followed.reader(client, token), wanted)
        _show(screen, followed, proposals)
        created: list[StageRun | None] = []
        if proposals and not dry_run:
            if not yes:
                await confirm(f"Start {count(len(proposals), 'run')}?", "Nothing was started.")
            user = await cluster.user()
            # One after the other, so that the operator never meets a version before the ones below it.
            for step, key, earlier, _ in proposals:
                created.append(await request(followed, key, step.selector.trigger, user, earlier))
            screen.line(f"Requested {count(len(list(filter(None, created))), 'run')}. `ppaflow status` follows them.")
    if output is Format.JSON:
        print_json({"runs": [each.dump() for each in proposals], "created": [run.name for run in created if run]})
    return Exit.OK


async def propose(followed: Followed, reader: Reader, wanted: Wanted) -> list[Proposal]:
    series = await reader.client.series()
    pipeline = compile_pipeline(followed.spec, series)
    match = [normalise(Match(packages=wanted.packages, series=wanted.series), series)]
    past = Past(reader, pipeline)
    async with launchpad.explained(reader):
        await (past.since(wanted.since) if wanted.since else past.latest())
    sources = past.sources
    if wanted.packages and sources and all(mismatch(match, row.key.package) for row in sources):
        near = inputs.suggestion(wanted.packages[0], {row.key.package for row in sources})
        raise Stop(f"--package: none of the {count(len(sources), 'release')} in question matches.{near}")
    cache, facts = await followed.everything(pipeline, series)
    await past.read(series, cache, facts.state.floor)
    # A removal is later than the upload, which may be of any age.
    keys = past.now.keys() if wanted.since else {row.key for row in sources}
    ordered = sorted((k for k in keys if not mismatch(match, *k)), key=lambda k: (k.package, by_version(k.version), k))
    proposals = {each.key: each for key in ordered for each in _proposals(facts, past.now[key], wanted, match)}
    return list(proposals.values())


def _proposals(facts: Facts, release: Release, wanted: Wanted, match: list[Match]) -> Iterator[Proposal]:
    def is_wanted(members: Sequence[ReleaseKey]) -> bool:
        return not any(mismatch(match, *member) for member in members)

    for step in facts.pipeline.steps.values():
        if wanted.stage not in (None, step.name):
            continue
        for key in keys_for(facts, step, release):
            last = run_of(facts, step, key)
            if last and not (step.selector.live and last.phase is RunPhase.SHADOWED):
                continue
            _, verdict, reason, *_ = why_no_run(facts, step, key, release)
            if not verdict.time or (wanted.since and verdict.time < wanted.since) or not is_wanted(verdict.members):
                continue
            notes = {
                "only shadowed": not step.selector.live,
                "once approved": step.stage.approval,
                f"after {listing(step.stage.needs)}": step.stage.needs,
                "may have run before it was pruned": reason == Reason.BELOW_FLOOR,
            }
            earlier = facts.history(key.package).runs_of(key)
            yield Proposal(step, key, earlier, ", ".join(note for note, applies in notes.items() if applies))


def _show(screen: Screen, followed: Followed, proposals: Sequence[Proposal]) -> None:
    if not proposals:
        screen.line(f"Nothing to start for {followed}: no trigger holds there that has not had its run.")
        return
    rows = ([p.step.name, p.step.action, p.key.subject + (f" ({p.note})" if p.note else "")] for p in proposals)
    screen.table(rows, ["STAGE", "ACTION", "FOR"])
