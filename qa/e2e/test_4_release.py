"""A team's whole release process, with real apt in Pods. Debian stands in for Ubuntu's images."""

import time
from datetime import UTC, datetime, timedelta
from itertools import accumulate, product
from pathlib import Path

import pytest
import yaml
from debian.deb822 import Packages

from harness.records import only, phases, run_of
from ppaflow_sandbox.cluster.debian import import_debian
from ppaflow_sandbox.cluster.images import ARCHITECTURE
from ppaflow_sandbox.subscription import Subscription
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.web import pool

SERIES = {"jammy": "22.04", "noble": "24.04", "resolute": "26.04"}
SOAK = timedelta(seconds=15)
OLD = {"acme-cli": "1.0-1", "acme-server": "0.8-1"}
NEW = {"acme-cli": "1.1-1", "acme-server": "0.9-1", "acme-themes": "3-1"}  # the last has nothing to upgrade from
FIXED = NEW | {"acme-server": "0.9-2"}
# A fresh install passes, and so does the dependency check.
BROKEN_UPGRADE = '#!/bin/sh\n[ -z "$2" ] || { echo "cannot migrate the database" >&2; exit 1; }\n'


def pipeline():
    """release.yaml, with a short soak and a freeze that is days away."""
    manifest = yaml.safe_load(Path(__file__).with_name("release.yaml").read_text())
    to_stable, later = manifest["spec"]["stages"][2], datetime.now(UTC).date() + timedelta(days=3)
    to_stable["soak"] = f"{SOAK.seconds}s"
    to_stable["freeze"] |= {"days": [f"{later:%a}"], "dates": [f"{later}..{later + timedelta(days=14)}"]}
    return manifest


def binaries(package, version):
    needs_cli = {"control": {"Depends": "acme-cli"}}
    program = {"files": {"/usr/bin/acme": f"#!/bin/sh\necho acme {version}\n"}}
    if package == "acme-cli":
        return [{"name": package, **program}]
    if package == "acme-server":
        scripts = {"postinst": BROKEN_UPGRADE} if version == NEW[package] else {}
        return [{"name": package, "scripts": scripts, **needs_cli}]
    theme = {"architecture": "all", "files": {"/usr/share/acme/theme": ""}}
    control = {"Depends": "acme-cli", "Provides": "acme-theme", "Conflicts": "acme-theme"}
    return [{"name": name, "control": control, **theme} for name in ("acme-dark", "acme-light")]


def releases(versions):
    """Each package, full version and series."""
    return {
        (name, f"{base}~ubuntu{SERIES[series]}.1", series) for (name, base), series in product(versions.items(), SERIES)
    }


def publish(archive, versions):
    for package, version, series in sorted(releases(versions)):
        built_on = "all" if package == "acme-themes" else ARCHITECTURE
        archive.upload(package, version, series, [built_on], binaries=binaries(package, versions[package]))
    for package, version, series in sorted(releases(versions)):
        archive.build(package, version, series, "all" if package == "acme-themes" else ARCHITECTURE)
    archive.publish()


def seen_by_apt(archive):
    """The same, of what the archive has once its publisher has run."""
    archive.publish()
    dists = f"{archive.simulator.url}/ppa/{archive.name.removeprefix('ppa:')}/ubuntu/dists"
    indexes = {
        series: pool.request("GET", f"{dists}/{series}/main/binary-{ARCHITECTURE}/Packages") for series in SERIES
    }
    return {
        (stanza.get("Source", stanza["Package"]), stanza["Version"], series)
        for series, index in indexes.items()
        for stanza in Packages.iter_paragraphs(index.data, use_apt_pkg=False)
        if stanza["Package"].startswith("acme-")
    }


def most_at_once(pods):
    """Times are in whole seconds, so an end counts before a start in the same one."""
    ends = [pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"] for pod in pods]
    changes = [(pod["metadata"]["creationTimestamp"], 1) for pod in pods] + [(end, -1) for end in ends]
    return max(accumulate(change for _, change in sorted(changes)))


def test_a_broken_package_holds_the_snapshot_and_its_fix_lets_all_reach_stable(
    ppaflow, surroundings, simulator, report
):
    if not surroundings.cluster.has_node:
        pytest.skip("on kind, Ubuntu's own images would reach out to Ubuntu's archive")
    import_debian(surroundings.cluster)
    began = time.monotonic()
    ppaflow.team.kubectl("delete", "ppasubscription", "nightly")  # the install page's
    nightly, candidate, stable = (simulator.archive(f"ppa:acme/{name}") for name in ("nightly", "candidate", "stable"))
    publish(nightly, OLD)
    for archive, release in product((candidate, stable), releases(OLD)):
        nightly.copy(archive.name, *release)
    assert seen_by_apt(candidate) == seen_by_apt(stable) == releases(OLD)
    ppaflow.team.kubectl("create", "secret", "generic", "chat", f"--from-literal=url={surroundings.chat_url}")
    ppaflow.team.create(pipeline())
    subscription = Subscription(ppaflow.team, "nightly")
    subscription.wait_ready(120)

    def installs_ended(failed, succeeded):
        runs = subscription.runs(stage="install")
        assert phases(runs) == ["Failed"] * failed + ["Succeeded"] * succeeded, [run["status"] for run in runs]
        return runs

    publish(nightly, NEW)
    for run in eventually(lambda: installs_ended(3, 6), 180):
        assert (run["status"]["phase"] == "Failed") == (run["spec"]["package"] == "acme-server")
        assert ("cannot migrate the database" in run["status"]["message"]) == (run["status"]["phase"] == "Failed")
    run_of(subscription, "Waiting", "NeedFailed", stage="to-candidate")
    assert seen_by_apt(candidate) == seen_by_apt(stable) == releases(OLD)
    assert surroundings.chat() == []

    publish(nightly, {"acme-server": FIXED["acme-server"]})
    eventually(lambda: installs_ended(3, 9), 180)
    pods = ppaflow.team.list("pods", labels="ppaflow.dev/subscription=nightly")
    assert len(pods) == 12 and 1 < most_at_once(pods) <= 4
    eventually(lambda: seen_by_apt(candidate) == releases(FIXED), 120)

    def to_stable(reason):
        return only([run for run in subscription.runs(stage="to-stable") if run["status"]["reason"] == reason])

    eventually(lambda: to_stable("Soaking"), 120)
    waiting = eventually(lambda: to_stable("AwaitingApproval"), 120)
    tested = only([run for run in subscription.runs(stage="to-candidate") if run["status"]["phase"] == "Succeeded"])
    assert datetime.now(UTC) >= datetime.fromisoformat(tested["status"]["finishedAt"]) + SOAK
    members = {(each["package"], each["version"], each["series"]) for each in waiting["spec"]["members"]}
    assert members == releases(FIXED)
    assert (seen_by_apt(stable), surroundings.chat()) == (releases(OLD), [])

    ppaflow.cli(f"approve {waiting['metadata']['name']}", role="ppaflow-approver")
    eventually(lambda: seen_by_apt(stable) == releases(FIXED), 120)
    eventually(lambda: "Succeeded" in phases(subscription.runs(stage="announce")), 120)
    eventually(lambda: not {"Waiting", "Running"}.intersection(phases(subscription.runs())))
    text = only(surroundings.chat())["text"]
    for expected in ("ppa:acme/stable", "approved by", "person-", *FIXED, *FIXED.values()):
        assert expected in text
    report(f"A release of three packages in three series, with a fix and a soak: {time.monotonic() - began:.0f} s")
    report(f"Its announcement: {text}")
