"""Records as the operator leaves them, for states that would take days to come about."""

from datetime import timedelta
from itertools import product

from ppaflow.api.base import Meta, condition
from ppaflow.api.release import Build, Member, PackageRelease, Release, ReleaseKey, ReleaseSpec, ReleaseStatus, Source
from ppaflow.api.run import RunKey, RunSpec, RunStatus, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import utc_now
from ppaflow.base.names import PACKAGE_LABEL, SUBSCRIPTION_LABEL, package_label
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Selector
from ppaflow_sandbox.subscription import job_stage

CANDIDATE, STABLE = "ppa:acme/candidate", "ppa:acme/stable"
SERIES, ARCHITECTURES = ("jammy", "noble"), ("amd64", "arm64")
PIPELINE = [
    job_stage("install", "Published", per="Architecture"),
    {"name": "to-candidate", "needs": ["install"], "per": "Version", "promote": {"archive": CANDIDATE}},
    {
        "name": "to-stable",
        "needs": ["to-candidate"],
        "per": "Version",
        "soak": "2d",
        "freeze": {"timeZone": "Europe/London", "dates": ["2099-12-20..2100-01-03"]},
        "approval": "Manual",
        "promote": {"from": CANDIDATE, "archive": STABLE},
    },
    {"name": "announce", "needs": ["to-stable"], "notify": {"urlSecretRef": {"name": "chat", "key": "url"}}},
    {"name": "alert", "when": "StageFailed", "notify": {"urlSecretRef": {"name": "chat", "key": "url"}}},
]
READY = {"observedGeneration": 1, "conditions": [condition("Ready", True, "Ready").but(observed_generation=1).dump()]}
NOW = utc_now().replace(microsecond=0)


def hours_ago(hours):
    return NOW - timedelta(hours=hours)


class Records:
    """Of one subscription. `objects` has them all, the subscription first."""

    def __init__(self, name="nightly", stages=PIPELINE, **spec):
        self.name, self.archive = name, spec.get("archive", f"ppa:acme/{name}")
        defaults = {"archive": self.archive, "mode": "Live", "credentialsSecretRef": {"name": "lp", "key": "token"}}
        body = {"metadata": {"name": name}, "spec": defaults | {"stages": stages} | spec}
        self.objects = [PPASubscription.model_validate(body | {"status": READY | {"lastSweepTime": hours_ago(0.05)}})]

    def _meta(self, name, package):
        return Meta(name=name, labels={SUBSCRIPTION_LABEL: self.name, PACKAGE_LABEL: package_label(package)})

    def upload(self, package, base, hours=1, series=SERIES, superseded=None, **states):
        """Published `hours` ago, but for the architectures that `states` names. Returns its keys."""
        keys = [ReleaseKey(package, f"{base}~{name}1", name) for name in series]
        for key in keys:
            source = Source(
                id=1,
                upload=1,
                status="Published" if superseded is None else "Superseded",
                created_at=hours_ago(hours + 0.5),
                published_at=hours_ago(hours + 0.3),
                removed_at=None if superseded is None else hours_ago(superseded),
            )
            builds = [self._build(key, name, hours, states.get(name, {})) for name in ARCHITECTURES]
            facts = {"source": source, "builds": builds}
            release, whole = Release(key=key, **facts), Selector(trigger=Trigger.PUBLISHED)
            self.objects.append(
                PackageRelease(
                    metadata=self._meta(key.object_name(self.name, self.archive), package),
                    spec=ReleaseSpec(subscription=self.name, archive=self.archive, **key._asdict()),
                    status=ReleaseStatus(
                        phase=progress.phase(release, whole), conditions=progress.conditions(release, whole), **facts
                    ),
                )
            )
        return keys

    def _build(self, key, architecture, hours, state):
        url = f"https://launchpad.example/+build/{key.series}-{architecture}"
        ended = {"url": url, "log_url": f"{url}/log.txt.gz", "built_at": hours_ago(hours + 0.2)}
        listed = {"state": "Successfully built", "published_at": hours_ago(hours), "installable": True}
        return Build(id=1, architecture=architecture, **ended | (state or listed))

    def run(self, key, members, phase="Succeeded", reason="JobComplete", message="", hours=1, spec=(), **status):
        """It was queued `hours` ago. Returns its name."""
        name = key.object_name(self.name, self.archive) + ("-again" if "requested_by" in spec else "")
        fields = key._asdict() | {"members": Member.each(key.members) or None} | dict(spec)
        times = {"queued_at": hours_ago(hours)}
        times |= {"started_at": hours_ago(hours)} if phase not in ("Waiting", "Skipped") else {}
        times |= {"finished_at": hours_ago(hours - 0.05)} if phase not in ("Waiting", "Running") else {}
        self.objects.append(
            StageRun(
                metadata=self._meta(name, key.package),
                spec=RunSpec(subscription=self.name, archive=self.archive, trigger="Published", **fields),
                status=RunStatus(
                    phase=phase, reason=reason, message=message, members=Member.each(members), **times | status
                ),
            )
        )
        return name

    def install(self, keys, *outcome, architectures=ARCHITECTURES, **more):
        outcome = outcome or ("Succeeded", "JobComplete", "The Job succeeded.")
        places = product(keys, architectures)
        return [self.run(RunKey("install", *key, name), [key], *outcome, **more) for key, name in places]

    def group(self, stage, keys, *outcome, **more):
        key = RunKey(stage, keys[0].package, keys[0].version.rpartition("~")[0], members=tuple(sorted(keys)))
        return self.run(key, keys, *outcome, **more)

    def promoted(self, stage, keys, archive, **more):
        copies = [{**key._asdict(), "archive": archive, "toSeries": key.series, "state": "Installable"} for key in keys]
        return self.group(stage, keys, "Succeeded", "Promoted", f"It is in {archive}.", copies=copies, **more)

    def in_candidate(self, package, base, hours, **more):
        keys = self.upload(package, base, hours, **more)
        self.install(keys, hours=hours)
        self.promoted("to-candidate", keys, CANDIDATE, hours=hours - 0.1)
        return keys

    def in_stable(self, package, base, hours, **more):
        keys = self.in_candidate(package, base, hours, **more)
        self.promoted("to-stable", keys, STABLE, hours=hours - 49, spec={"approval": {"by": "ada", "approved": True}})
        return keys


def busy_week():
    """Each package is at another point of the pipeline."""
    records = Records(maxConcurrentJobs=4)
    for package, base, superseded in (("agent", "2.3.0", 3), ("cli", "1.8.1", 53), ("server", "4.1.2", 9)):
        records.in_stable(f"acme-{package}", base, 200, superseded=superseded)
    records.in_stable("acme-docs", "0.9", 100)
    records.in_stable("acme-plugins", "3.0.4", 300)

    agent = records.upload("acme-agent", "2.4.0", 3)
    records.install(agent, architectures=["amd64"], hours=3)
    words = "acme-agent : Depends: libacme5 (>= 5.2) but it is not installable\nE: Unable to correct problems."
    failure = {"exit_code": 100, "termination_message": words, "job": {"name": "install-agent", "uid": "1"}}
    failed = (
        "Failed",
        "JobFailed",
        f"Exit code 100: {' '.join(words.split())} See: kubectl logs job/install-agent -n release",
    )
    records.install(agent, *failed, architectures=["arm64"], hours=3, **failure)
    needs = "It needs stage install, which is Failed."
    records.group("to-candidate", agent, "Waiting", "NeedFailed", needs, hours=3)

    cli = records.in_candidate("acme-cli", "1.9.0", 53)
    records.group("to-stable", cli, "Waiting", "AwaitingApproval", hours=52, pending_since=hours_ago(4))
    server = records.in_candidate("acme-server", "4.2.0", 9)
    records.group("to-stable", server, "Waiting", "Soaking", "It soaks for 2d.", hours=8, held_until=hours_ago(-40))
    records.upload("acme-plugins", "3.1.0", 0, arm64={"state": "Currently building", "built_at": None, "log_url": None})
    return records


def store(kube, *objects):
    """On a real cluster, where a subscription's status takes a request of its own."""
    for each in objects:
        body = {"apiVersion": each.resource.api_version, "kind": each.resource.kind, **each.dump()}
        kube.create(body)
        if isinstance(each, PPASubscription):
            kube.patch("ppasubscriptions", each.name, {"status": body["status"]}, subresource="status")
