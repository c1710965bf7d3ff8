"""The state machine of promise 9: a host, its plug-in and a tool, promoted as soon as they are published."""

from contextlib import nullcontext
from typing import NamedTuple

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from model.choices import afterwards, faults_in_a_start, one_of, webhooks
from model.common_moves import MINUTE, CommonMoves, move
from model.dependencies.packages import UBUNTU, Package, newly_broken, subsets
from model.ppa import ARCHIVE, STABLE, Key
from model.reckoning import ALL_CHECKS_DUE, MAX_ROUNDS
from model.world import World
from ppaflow.api.run import StageRun

NAMES = ("host", "plugin", "tool")
KINDS = ("host", "host with a new ABI", "host that breaks plugins", "plugin", "plugin for the next ABI")
KINDS += ("tool", "tool for the next plugin", "tool for a newer Ubuntu")
kinds = one_of(KINDS)


class Promotion(NamedTuple):
    per: str = "Release"

    def body(self):
        return {
            "archive": ARCHIVE,
            "mode": "Live",
            "credentialsSecretRef": {"name": "model", "key": "credentials"},
            "match": {"packages": list(NAMES), "series": ["noble"]},
            "sweepInterval": "10m",
            "stages": [{"name": "ship", "when": "Published", "per": self.per, "promote": {"archive": STABLE}}],
        }


class DependenciesWorld(World):
    """Only what the destination comes to hold is judged here, and not each request."""

    async def open(self):
        await super().open()
        self.writes = self
        self.ppa.set_ubuntu(UBUNTU)

    def judging(self, *_):
        return nullcontext()

    def _on_change(self, wire, resource, body):
        pass

    async def runs(self, phase):
        """From the API server: the change log lacks a write that was cancelled after it took effect."""
        return {run["metadata"]["name"] for run in await self.stored(StageRun) if _phase(run) == phase}


def _phase(run):
    return run.get("status", {}).get("phase")


class Dependencies(CommonMoves):
    STEPS = 6

    def __init__(self, namespace):
        super().__init__(DependenciesWorld(namespace))
        self._packages = {}
        self._versions = dict.fromkeys(NAMES, 0)
        self._abi = 1
        self._before = {}
        self._failed = set()

    @initialize(per=one_of(["Release", "Release", "Snapshot"]), forced=st.none() | kinds, seeded=st.booleans())
    def subscribe(self, per="Release", forced=None, seeded=False):
        """The destination may begin with a package that somebody uploaded to it, installable or not."""
        if forced:
            self._upload(forced, archive=STABLE)
            self._before = self.destination()
        self._run(self.world.apply(Promotion(per)))
        self._run(self.world.work())
        if seeded:
            self.go_through(["host", "plugin", "tool"])

    @move(kind=kinds, webhooks=webhooks, then=afterwards)
    def upload(self, kind, webhooks="deliver", then="work"):
        self._follow(self._upload(kind), webhooks, then)
        self.wait(MINUTE, then=None)

    @rule(uploads=st.lists(kinds, min_size=1, max_size=3))
    def go_through(self, uploads):
        for kind in uploads:
            self.upload(kind)
        self.come_to_rest()

    @rule(fault=faults_in_a_start("crash", "timeout", "pause"), meanwhile=st.lists(kinds, max_size=1))
    def cut_a_joint_promotion_short(self, fault, meanwhile=()):
        self.upload("host with a new ABI")
        self.upload("plugin", then=fault)
        self.go_through(meanwhile)

    def _upload(self, kind, **where):
        name = kind.split()[0]
        self._versions[name] += 1
        self._abi += kind == "host with a new ABI"
        plugin = self._versions["plugin"]
        relations = {
            "host": {"provides": f"host-abi-{self._abi}", "depends": [[("libc6", 2)]]},
            "plugin": {"depends": [[(f"host-abi-{self._abi + (kind == 'plugin for the next ABI')}", 0)]]},
            "tool": {"depends": [[("absent", 0), ("plugin", plugin + (kind == "tool for the next plugin"))]]},
        }[name]
        if kind == "host that breaks plugins":
            relations["breaks"] = [("plugin", plugin + 1)]
        elif kind == "tool for a newer Ubuntu":
            relations["depends"].append([("libc6", 3)])
        package = Package(name, self._versions[name], **relations)
        key = Key(name, str(package.version), "noble")
        self._packages[key] = package
        binaries = [{"name": name, "control": package.control}]
        events = self.ppa.change("upload", key, architectures=["amd64"], binaries=binaries, **where)
        events += self.ppa.change("build", key, architecture="amd64", status="FULLYBUILT", **where)
        return events + self.ppa.change("publish", **where)

    def destination(self):
        return {key.package: self._packages[key] for key in self.ppa.listed(STABLE)}

    def come_to_rest(self):
        self._run(self._rest())

    async def _rest(self):
        """Lets every copy finish, and compares the destination with what it was when last at rest."""
        world = self.world
        for index in [index for index, operator in world.operators.items() if operator.is_paused]:
            await world.work(index)
        await world.kill(1)
        for _ in range(MAX_ROUNDS):
            world.clock.tick(11 * MINUTE)
            await world.work()
            if not self.ppa.finish_copies() and not await world.runs("Running"):
                break
        else:
            world.oracle.require(9, False, f"These do not come to rest: {await world.runs('Running')}.")
        after, failed = self.destination(), await world.runs("Failed")
        # A run that fails part of the way says what it has left, which is all that Launchpad allows.
        broken = newly_broken(self._before, after) if failed <= self._failed else []
        world.oracle.require(9, not broken, f"{broken} cannot be installed from {[*after.values()]}.")
        self._before, self._failed = after, failed

    async def reckon(self):
        """Nothing stays held that could go, alone or with others."""
        await self._rest()
        self.world.clock.tick(ALL_CHECKS_DUE)
        await self._rest()
        there = self.destination()
        held = [self._packages[key] for key in self.ppa.active() if self._packages[key] not in there.values()]
        held = [each for each in held if each.version > there.get(each.name, each._replace(version=0)).version]
        for group in subsets(held) if self.spec.per == "Release" and not self._failed else ():
            is_unsafe = newly_broken(there, there | {each.name: each for each in group})
            self.world.oracle.require(9, is_unsafe, f"{group} could join {[*there.values()]}, but is held.")

    def starts(self):
        return (f"promotion ({_phase(run)})" for run in self.world.changes.of(StageRun.resource))
