import pytest

from harness.memory_kube import MemoryKube
from ppaflow.api.subscription import PPASubscription
from ppaflow_cli.cluster.access import Cluster
from ppaflow_cli.cluster.flags import Where


@pytest.fixture
def holding():
    """Makes a cluster in memory with these records."""

    async def make(*all_records, **where):
        kube = MemoryKube()
        for each in (each for records in all_records for each in records.objects):
            await kube.create(each.resource, "release", body := each.dump())
            if isinstance(each, PPASubscription):
                await kube.patch(each.resource, "release", each.name, {"status": body["status"]}, "status")
        kube.requests.clear()
        return Cluster(kube, Where("release", **where))

    return make
