"""What the commands make of a cluster's records, without a cluster."""

import pytest

from harness.memory_kube import MemoryKube
from ppaflow.api.subscription import PPASubscription
from ppaflow.gather.past import Past
from ppaflow.launchpad.reader import Reader
from ppaflow.rules.facts import Facts
from ppaflow.store.cache import Cache
from ppaflow_cli import launchpad
from ppaflow_cli.cluster.access import Cluster
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.commands.audit.compare import _unfounded
from ppaflow_cli.running import Stop
from rules.bench import SERIES, Bench, listed, pipeline, release, stage
from rules.test_exact_members import SET, upload


async def test_a_subscription_that_cannot_be_read_hides_no_other(capsys):
    kube = MemoryKube()
    for name, mode in (("newer", "Canary"), ("plain", "Live")):
        body = {"metadata": {"name": name}, "spec": {"archive": "ppa:acme/nightly", "mode": mode}}
        await kube.create(PPASubscription.resource, "release", body)
    assert [each.name for each in await Cluster(kube, Where("release")).subscriptions()] == ["plain"]
    assert "release/newer cannot be read, and is left out. spec.mode:" in capsys.readouterr().err
    with pytest.raises(Stop, match="no subscription that this version of ppaflow can read"):
        await Cluster(kube, Where("release", subscription="newer")).some_subscriptions()


def test_audit_agrees_with_a_stalled_run_for_as_long_as_its_group_waits():
    def findings():
        facts = Facts(bench.pipeline, bench.state, SERIES, bench.histories, bench.now)
        return [kind for kind, _ in _unfounded(facts, facts, bench.run("late"))]

    bench = Bench(stage(per="Set"), stage("late", "Stalled", after="2h"), **SET).see(upload()).wait(hours=2)
    assert findings() == []
    bench.see(upload("bb"))
    assert findings() == ["Ended"]


async def test_the_past_takes_launchpads_word_over_a_records(ppa):
    ppa.upload("hello", "1.0")
    stored = release(listed(), pruned="Group")
    invented = release(listed(), version="9.9")
    cache, stages = Cache(None), pipeline(stage(), archive=ppa.name)
    await cache.load(["hello"])
    async with launchpad.connect() as client:
        past = Past(Reader(client, stages.archive), stages)
        await past.latest()
        cache.histories["hello"].releases = {
            stored.key: stored.but(source=past.sources[0].source),
            invented.key: invented,
        }
        await past.read(SERIES, cache, also=[invented.key])
    (read,) = cache.histories["hello"].releases.values()
    assert ({build.state for build in read.builds}, read.pruned) == ({"Needs building"}, "Group")
