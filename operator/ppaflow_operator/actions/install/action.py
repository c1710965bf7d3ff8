"""`install`: a `job` whose template is written for each run."""

import asyncio

from ppaflow.api.release import Release
from ppaflow.api.stage import InstallAction
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.errors import Retry
from ppaflow.launchpad.arch_all import NOMINATED_ARCHITECTURE, likely_builder
from ppaflow.model.archive import Archive
from ppaflow.rules.match import allows
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.progress import served_architecture
from ppaflow_operator.actions.install.sources import auth_conf, sources_of, store_passwords
from ppaflow_operator.actions.install.template import Task, template
from ppaflow_operator.actions.job import action as job
from ppaflow_operator.actions.protocol import Attempt, Start
from ppaflow_operator.services import Services

is_slow = True
resolve = job.resolve


async def check(services: Services, subscription: PPASubscription, step: Step, changed: bool) -> None:
    if changed and step.stage.install:
        sample = Task("hello", "noble", NOMINATED_ARCHITECTURE)
        await job.rehearse(services, subscription, step, template(step.stage.install, sample))


async def start(attempt: Attempt, start: Start) -> None:
    if not (install := start.step.stage.install):
        return None
    task = _task(install, start.releases[0], start.step.selector, attempt.run.spec.architecture)
    if not job.is_made(attempt.run):
        task = await _with_sources(attempt, install, task)
        # Launchpad may have taken its time.
        if hold := await attempt.brake():
            return await attempt.note(hold.reason, hold.message)
    return await job.start_from(template(install, task), attempt, start)


def _task(install: InstallAction, release: Release, selector: Selector, built_on: str | None) -> Task:
    key, built = release.key, [build.architecture for build in release.builds]
    wanted = [each for each in built if selector.requires(key, each)]
    architecture = served_architecture(key, selector, built_on or likely_builder(wanted or built) or "")
    # On i386 these would be installed for the amd64 system around it, which is another run's work.
    is_foreign = architecture == "i386" and any(architecture in each.architectures for each in release.binaries)
    kinds = {architecture} if is_foreign else {architecture, "all"}
    skipped = sorted({each.name for each in release.binaries if install.skip and allows(install.skip, each.name)})
    binaries = [each for each in release.binaries if kinds & set(each.architectures) and each.name not in skipped]
    return Task(key.package, key.series, architecture, binaries, skipped)


async def _with_sources(attempt: Attempt, install: InstallAction, task: Task) -> Task:
    own = attempt.access.archive
    archives = [own, *([Archive.parse(install.upgrade_from)] if install.upgrade_from else [])]
    new, *rest = await asyncio.gather(*(sources_of(attempt, each, task.series) for each in archives))
    if not new:
        raise Retry("AwaitingIndex", f"{own} has no apt index for {task.series}.")
    old = rest[0] if rest else []
    passwords = auth_conf([*new, *old])
    secret = await store_passwords(attempt, passwords) if passwords else None
    return task._replace(sources=new, old_sources=old, secret=secret)
