"""What `install` asks of Launchpad and writes into its Job, and that Job's script on the machine's own apt."""

import asyncio
import os
import re

import pytest

from engine.rig import key
from harness.apt import needs_apt
from harness.records import environment, only
from launchpad.world import NIGHTLY, STABLE
from ppaflow.api.release import Binary
from ppaflow.api.run import StageRun
from ppaflow.api.stage import InstallAction
from ppaflow.base.errors import Stall
from ppaflow.kube import JOBS
from ppaflow_operator.actions.install.template import Task, template

BASE = "ppa:other/base"
ALL = {"architecture": "all"}


def stage(more=(), **install):
    return {"name": "install", "install": install, **dict(more)}


def binary(name, path=None, scripts=(), **control):
    scripts = {when: f"#!/bin/sh\n{text}\n" for when, text in dict(scripts).items()}
    return {"name": name, "files": {path or f"/usr/share/{name}": name}, "control": control, "scripts": scripts}


async def release(rig, package, version, *binaries, archive=NIGHTLY, architectures=("amd64",)):
    given = {"binaries": binaries} if binaries else {}
    events = await rig.upload(key(package, version), architectures, archive=archive, **given)
    for architecture in architectures:
        events += await rig.build(key(package, version), architecture, archive=archive)
    await rig.publish(archive)
    if archive == NIGHTLY:
        await rig.deliver(events)
        await rig.work()


def pod(job):
    return job["spec"]["template"]["spec"]


def placed(rig):
    """The binaries of each Job, by its architecture and its node's."""
    jobs = ((environment(job), pod(job)["nodeSelector"]["kubernetes.io/arch"]) for job in rig.all(JOBS))
    return {(env["PPAFLOW_INSTALL_ARCHITECTURE"], node): env["PPAFLOW_INSTALL_BINARIES"] for env, node in jobs}


async def test_each_architecture_gets_its_node_and_its_binaries_for_one_reading_of_the_key(rig):
    await rig.subscribe(stage(skip=["*-doc"]))
    binaries = binary("hello"), binary("data") | ALL, binary("hello-doc") | ALL
    await release(rig, "hello", "1.0", *binaries, architectures=["amd64", "i386", "ppc64el"])
    assert placed(rig) == {
        ("amd64", "amd64"): "hello=1.0 data=1.0",
        ("i386", "amd64"): "hello=1.0",
        ("ppc64el", "ppc64le"): "hello=1.0 data=1.0",
    }
    assert {pod(job)["containers"][0]["image"] for job in rig.all(JOBS)} == {"ubuntu:noble"}
    assert {environment(job)["PPAFLOW_SERIES_VERSION"] for job in rig.all(JOBS)} == {"24.04"}
    assert (await rig.stats())["operations"]["getSigningKeyData"] == 1


@pytest.mark.parametrize(
    ("more", "built"),
    [({"match": {"architectures": ["arm64"]}}, ALL), ({"per": "Release", "match": {"architectures": ["!amd64"]}}, {})],
    ids=["all", "per-release"],
)
async def test_one_run_goes_to_an_architecture_that_the_stage_allows(rig, more, built):
    await rig.subscribe(stage(more))
    await release(
        rig, "hello", "1.0", binary("hello") | built, architectures=["amd64"] if built else ["amd64", "arm64"]
    )
    assert placed(rig) == {("arm64", "arm64"): "hello=1.0"}


async def test_an_early_architecture_waits_for_the_packages_that_serve_all(rig):
    await rig.subscribe(stage())
    events = await rig.upload(key("hello"), ["amd64", "arm64"], binaries=[binary("hello"), binary("data") | ALL])
    for architecture in ("arm64", "amd64"):
        assert placed(rig) == {}
        events += await rig.build(key("hello"), architecture)
        await rig.publish()
        await rig.deliver(events)
        await rig.work(30)
    assert placed(rig) == {(each, each): "hello=1.0 data=1.0" for each in ("amd64", "arm64")}


def test_the_users_settings_are_kept():
    mount, volume = {"name": "cache", "mountPath": "/cache"}, {"name": "cache", "emptyDir": {}}
    theirs = {"containers": [{"name": "db"}, {"name": "install", "volumeMounts": [mount]}], "volumes": [volume]}
    install = InstallAction(
        resources={"limits": {"memory": "1Gi"}},
        tolerations=[{"key": "ci"}],
        node_selector={"kubernetes.io/arch": "arm64"},
        env=[{"name": "http_proxy", "value": "proxy"}],
        timeout="10m",
        spec={"backoffLimit": 2, "template": {"spec": theirs}},
    )
    spec = template(install, Task("hello", "noble", "armhf")).spec
    made = spec["template"]["spec"]
    ours, other = made["containers"]
    assert (spec["backoffLimit"], made["activeDeadlineSeconds"], other) == (2, 600, {"name": "db"})
    assert (made["nodeSelector"], made["tolerations"]) == (install.node_selector, [{"key": "ci"}])
    assert (ours["resources"], ours["env"][0]) == (install.resources, install.env[0])
    assert (made["volumes"], ours["volumeMounts"]) == ([volume], [mount])


@pytest.mark.parametrize(
    ("name", "version"), [("a;id", "1"), ("--purge", "1"), ("a", "1 b"), ("a", "1\n"), ("a", "$(x)")]
)
def test_a_name_that_dpkg_forbids_reaches_no_job(name, version):
    task = Task("hello", "noble", "amd64", [Binary(name=name, version=version, architectures=["all"])])
    with pytest.raises(Stall, match="dpkg forbids"):
        template(InstallAction(), task)


async def test_it_waits_for_a_mistyped_ppa_and_then_for_the_keyserver(rig):
    await rig.subscribe(stage(upgradeFrom=STABLE))
    await release(rig, "hello", "1.0")
    status = only(rig.all(StageRun.resource))["status"]
    assert (status["phase"], status["reason"]) == ("Waiting", "ArchiveNotFound") and STABLE in status["message"]
    await rig.post("faults", {"error_rate": 1, "error_status": 404, "error_query": {"ws.op": "getSigningKeyData"}})
    await release(rig, "hello", "0.9", archive=STABLE)
    await rig.work(10)
    assert (rig.runs(), rig.all(JOBS)) == ({"install hello 1.0": "NoSigningKey"}, [])
    await rig.post("faults", {"error_rate": 0})
    await rig.work(120)
    assert environment(only(rig.all(JOBS)))["PPAFLOW_INSTALL_OLD_URLS"].endswith("/acme/stable/ubuntu")


def with_apt(test):
    """Each takes a second or more, so `make check` leaves it out as it does those with a cluster."""
    return pytest.mark.cluster(needs_apt(test))


@pytest.fixture
def run_job(rig, tmp_path):
    """Runs the one Job's command with apt and dpkg on an empty root. Returns its exit code and its last words."""
    for directory in ("lists/partial", "archives/partial", "var/lib/dpkg", "var/log/apt", "tmp"):
        (tmp_path / directory).mkdir(parents=True)
    (status := tmp_path / "var/lib/dpkg/status").touch()
    settings = dict.fromkeys(("Dir", "Dir::State", "Dir::Cache", "Dir::Etc"), tmp_path)
    settings |= {"Dir::State::status": status, "APT::Sandbox::User": "root"}
    forced = "--force-not-root,script-chrootless,unsafe-io"
    options = [("DPkg::Options::", each) for each in (f"--root={tmp_path}", f"--log={tmp_path}/dpkg.log", forced)]
    (tmp_path / "conf").write_text("".join(f'{name} "{value}";\n' for name, value in [*settings.items(), *options]))
    scratch = {"APT_CONFIG": tmp_path / "conf", "DPKG_ADMINDIR": status.parent, "TMPDIR": tmp_path / "tmp"}

    async def run():
        job = only(rig.all(JOBS))
        env = {name: value.replace("$$", "$") for name, value in environment(job).items()}
        env |= scratch | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
        command = [each.replace("$$", "$") for each in pod(job)["containers"][0]["command"]]
        process = await asyncio.create_subprocess_exec(*command, tmp_path / "words", env=env, cwd=tmp_path)
        return await process.wait(), " ".join((tmp_path / "words").read_text().split())

    return run


FAILS = {"postinst": "exit 1"}
CASES = {
    "first version": (
        [("other", "1.0", binary("other"))],
        [binary("hello") | ALL],
        (0, r"Installed hello=2.0\. ppa:acme/stable has no older version to upgrade from\."),
    ),
    "already promoted": ([("hello", "2.0", binary("hello"))], [binary("hello")], (0, ".* no older version .*")),
    "broken before": (
        [("hello", "1.0", binary("hello", scripts=FAILS))],
        [binary("hello")],
        (0, r"Installed hello=2.0\. The older hello=1.0 failed to install, so no upgrade was tried\."),
    ),
    "uninstallable before": (
        [("hello", "1.0", binary("hello", Depends="absent"))],
        [binary("hello")],
        (0, r"Installed hello=2.0\. The older hello=1.0 cannot be installed.*"),
    ),
    "renamed without Replaces": (
        [("hello", "1.0", binary("libhello1", "/usr/lib/hello"))],
        [binary("libhello2", "/usr/lib/hello")],
        (100, "Upgrading libhello1=1.0 failed: .* trying to overwrite '/usr/lib/hello', which is also in .*"),
    ),
    "second variant breaks its upgrade": (
        [("hello", "1.0", binary("hello"), binary("lite", Conflicts="hello"))],
        [binary("hello"), binary("lite", scripts={"preinst": '[ "$1" != upgrade ]'}, Conflicts="hello")],
        (100, "Upgrading lite=1.0 failed: .* pre-installation script .*"),
    ),
    "dependency only in upgradeFrom": (
        [("other", "1.0", binary("other"))],
        [binary("hello"), binary("needy", Depends="other")],
        (100, "Installing needy=2.0 failed: The following packages have unmet dependencies: needy : Depends: other .*"),
    ),
}


@with_apt
@pytest.mark.parametrize(("stable", "binaries", "outcome"), CASES.values(), ids=CASES)
async def test_upgrades(rig, run_job, stable, binaries, outcome):
    for each in stable:
        await release(rig, *each, archive=STABLE)
    await rig.subscribe(stage(upgradeFrom=STABLE))
    await release(rig, "hello", "2.0", *binaries)
    code, words = await run_job()
    assert code == outcome[0] and re.fullmatch(outcome[1], words), words


@with_apt
async def test_it_takes_this_version_over_a_higher_one_and_uses_the_ppas_dependencies(rig, run_job):
    await release(rig, "base", "9", binary("libbase"), binary("data"), archive=BASE)
    await rig.control("archive", archive=STABLE)
    await rig.control("archive", dependencies=[BASE, STABLE])
    # A daemon that outlives the command holds nothing up.
    command = "tail -f /dev/null --pid=$PPID & test -f usr/share/libbase; echo $(PPAFLOW_VERSION) >words"
    await rig.subscribe(stage(upgradeFrom=STABLE, run=command))
    await release(rig, "hello", "1:2.0~a+b", binary("hello", Depends="libbase, data"), binary("data"))
    code, words = await run_job()
    assert code == 0 and words.startswith("Installed hello=1:2.0~a+b, data=1:2.0~a+b. ")
    assert words.endswith("to upgrade from. 1:2.0~a+b")


@with_apt
@pytest.mark.parametrize("fault", ["forged", "superseded"])
async def test_nothing_is_installed_from_a_wrong_index(rig, run_job, tmp_path, fault):
    await rig.subscribe(stage())
    await release(rig, "hello", "1.0", binary("hello"))
    await (rig.control("archive", index_fault="forged") if fault == "forged" else rig.release(key("hello", "2.0")))
    code, words = await run_job()
    assert code == 100 and ("NO_PUBKEY" if fault == "forged" else "does not list hello=1.0") in words
    assert not (tmp_path / "usr").exists()
