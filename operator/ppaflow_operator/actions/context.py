"""What a Job or a notification is told about its run."""

from ppaflow.api.base import Json
from ppaflow.api.release import Build, Release, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.base.clock import stamp
from ppaflow.base.names import digest
from ppaflow.rules.facts import Facts, Verdict
from ppaflow.rules.progress import required_builds, served_architecture
from ppaflow_operator.actions.history import history
from ppaflow_operator.services import Services


def describe(services: Services, facts: Facts, run: StageRun, verdict: Verdict) -> Json:
    archive, step = facts.pipeline.archive, facts.pipeline.steps[run.spec.stage]

    def builds(release: Release) -> list[Build]:
        """Only those that the stage is about: an architecture that it leaves out may be in any state."""
        own = [build for build in release.builds if build.architecture == run.spec.architecture]
        return own or required_builds(release, step.selector)

    def apt_url(key: ReleaseKey) -> str:
        known = (each.private_url for each in facts.history(key.package).releases.values())
        return next(filter(None, known), services.launchpad.apt.public(archive).url)

    def member(key: ReleaseKey) -> Json:
        """A run about another run does not wait for Launchpad, so its release may have no record yet."""
        release = facts.release(key)
        return {
            **key._asdict(),
            "status": release.source.status if release else None,
            "acceptedAt": stamp(release.source.created_at) if release else None,
            "aptSource": f"deb {apt_url(key)} {key.series} main",
            "builds": [
                build.model_dump(include={"architecture", "state", "url", "log_url", "dependencies"})
                for build in (builds(release) if release else ())
            ],
            "binaries": [binary.dump() for binary in (release.binaries if release else ())],
        }

    key = run.key
    if key.architecture and run.members:
        key = key._replace(architecture=served_architecture(run.members[0], step.selector, key.architecture))
    return {
        "namespace": run.metadata.namespace,
        "subscription": run.spec.subscription,
        "run": run.name,
        "idempotencyKey": digest(run.metadata.namespace, run.name, length=32),
        "archive": str(archive),
        "trigger": run.spec.trigger or step.selector.trigger,
        "needs": list(step.stage.needs),
        "time": stamp(verdict.time or facts.now),
        "reason": verdict.reason,
        "message": verdict.message,
        **key._asdict(),
        "seriesVersion": series.number if (series := facts.series.by_name.get(key.series or "")) else None,
        "members": list(map(member, run.members)),
        **history(facts, step, run),
    }
