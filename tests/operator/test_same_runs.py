"""One seeded history gives the same runs with all, some and none of its webhooks."""

import random

from harness.records import swept
from ppaflow_sandbox.subscription import job_stage

SERIES, ARCHITECTURES = ("noble", "jammy"), ("amd64", "arm64")
TRIGGERS = ("SourceAccepted", "SourcePublished", "BinaryAccepted", "Built", "Published", "BuildFailed", "BuildBlocked")
STAGES = [
    *(job_stage(trigger.lower(), trigger) for trigger in (*TRIGGERS, "Recovered", "Removed")),
    job_stage("version", "Published", per="Version"),
]
ENDINGS = ("FULLYBUILT",) * 6 + ("FAILEDTOBUILD", "MANUALDEPWAIT", "CHROOTWAIT")


class History:
    """Plays on several PPAs, and keeps its own account of the runs that are due.

    A state that ends unseen does not fire, so nothing ends in the round that began it.
    """

    def __init__(self, seed, ppas):
        self.dice, self.ppas = random.Random(seed), ppas
        self.builds = {}
        self.had_failed = set()
        self.due = set()

    def play(self, control, *arguments, **more):
        for ppa in self.ppas:
            getattr(ppa, control)(*arguments, **more)

    def upload(self, package, base):
        for series in SERIES:
            for old in [key for key in self.builds if (key[0], key[2]) == (package, series)]:
                self.remove(old)
            key = package, f"{base}+{series}1", series
            self.play("upload", *key, ARCHITECTURES)
            self.expect(key, "sourceaccepted", "sourcepublished")
            self.builds[key] = {}
            for architecture in ARCHITECTURES:
                self.build(key, architecture, self.dice.choice(ENDINGS))

    def build(self, key, architecture, status):
        self.play("build", *key, architecture, status)
        self.builds[key][architecture] = status
        if status == "FULLYBUILT":
            self.due.add(("binaryaccepted", *key, architecture))
        else:
            self.expect(key, "buildblocked" if status == "MANUALDEPWAIT" else "buildfailed")

    def retry(self, package):
        for key in [key for key in self.builds if key[0] == package]:
            for architecture in [name for name, status in self.builds[key].items() if status != "FULLYBUILT"]:
                self.build(key, architecture, "FULLYBUILT")

    def delete(self, package):
        for key in [key for key in self.builds if key[0] == package]:
            self.play("delete", *key)
            self.remove(key)

    def remove(self, key):
        del self.builds[key]
        self.expect(key, "removed")

    def publish(self):
        self.play("publish")
        built = [key for key, builds in self.builds.items() if set(builds.values()) == {"FULLYBUILT"}]
        for key in built:
            package, version, series = key
            self.expect(key, "built", "published")
            if (package, series) in self.had_failed:
                self.had_failed.remove((package, series))
                self.expect(key, "recovered")
            if sum(other[0] == package for other in built) == len(SERIES):
                self.expect((package, version.partition("+")[0], None), "version")
        for (package, _, series), builds in self.builds.items():
            if {"FAILEDTOBUILD", "CHROOTWAIT"} & set(builds.values()):
                self.had_failed.add((package, series))

    def expect(self, key, *stages):
        self.due |= {(stage, *key, None) for stage in stages}


def runs(sub):
    fields = ("stage", "package", "version", "series", "architecture")
    return sorted((tuple(map(run["spec"].get, fields)) for run in sub.runs()), key=str)


def test_the_runs_are_the_same_with_all_some_and_none_of_the_webhooks(stack, eventually):
    # With all of them, the sweep has only removals and dependency waits to find.
    every, some, none = subs = [
        stack.subscribe(name, STAGES, mode="Shadow", sweepInterval="1s") for name in ("every", "some", "none")
    ]
    every.register_webhook()
    some.register_webhook()
    some.ppa.faults(drop_rate=0.5, duplicate_rate=0.3, reorder=True, seed=3)
    history, packages = History(2027, [sub.ppa for sub in subs]), ["alpha", "beta", "gamma", "delta"]
    for number in range(1, 4):
        history.dice.shuffle(packages)
        for package, move in zip(packages, ("upload", "upload", "retry", "delete"), strict=True):
            if number == 1 or move == "upload":
                history.upload(package, str(number))
            else:
                getattr(history, move)(package)
        history.publish()
        for sub in subs:

            def has_caught_up(sub=sub):
                assert set(runs(sub)) ^ history.due == set(), sub.name
                return True

            eventually(has_caught_up)
    swept(none, 1)
    assert runs(every) == runs(some) == runs(none) == sorted(history.due, key=str)
    assert {key[0] for key in history.due} == {stage["name"] for stage in STAGES}
    assert len(every.events()) > len(some.events()) > len(none.events()) == 0
