"""Many subscriptions in one operator, each stepped when it is due."""

import asyncio
from datetime import timedelta

from engine.rig import NAMESPACE, key
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow_operator.subscription.controller import Controller
from ppaflow_sandbox.subscription import job_stage


class Fleet:
    """Beside the rig's own subscription, if it has one. Controls take no time."""

    def __init__(self, rig):
        self.rig = rig
        self.controllers = {}
        self._due = {}

    async def control(self, control, archive, /, **body):
        self.rig.now -= timedelta(minutes=1)
        return await self.rig.post(control, {"archive": archive, **body})

    async def add(self, name, is_built=False, archive=None, when="Published", **spec):
        """With a release that is building, or awaits the publisher."""
        rig, archive = self.rig, archive or f"ppa:acme/{name}"
        await self.control("archive", archive)
        await self.control("upload", archive, **key(name)._asdict(), architectures=["amd64"])
        if is_built:
            await self.build(name, archive)
        spec = {"archive": archive, "mode": "Live", "match": {"packages": [name]}, **spec}
        body = {"metadata": {"name": name}, "spec": spec | {"stages": [job_stage("test", when)]}}
        await rig.kube.create(PPASubscription.resource, f"{NAMESPACE}-{name}", body)
        services, routes = rig.dispatcher.services, rig.dispatcher.routes
        self.controllers[name] = Controller(services, routes, f"{NAMESPACE}-{name}", name, rig.now)

    async def build(self, name, archive=None):
        build = {**key(name)._asdict(), "architecture": "amd64", "status": "FULLYBUILT"}
        await self.control("build", archive or f"ppa:acme/{name}", **build)

    async def publish(self, name):
        await self.control("publish", f"ppa:acme/{name}")

    def started(self):
        return {run["spec"]["package"] for run in self.rig.all(StageRun.resource)}

    async def work(self, seconds, until=lambda: False):
        """Returns the seconds that passed."""
        rig, began = self.rig, self.rig.now
        end, controllers = began + timedelta(seconds=seconds), [rig.controller, *self.controllers.values()]
        while not until():
            due = [c for c in controllers if c.inbox.queue.changed.is_set() or self._due.get(c, began) <= rig.now]
            for each in due:
                await each.step()
                if tasks := each.engine and each.engine.scope.tasks:
                    await asyncio.wait(tasks)
                    await asyncio.sleep(0)
                self._due[each] = each.next_due()
            if not due:
                rig.now = min(end, *self._due.values())
                if rig.now == end:
                    break
        return (rig.now - began).total_seconds()

    async def stats(self, archive=None):
        """Since the last `count`."""
        query = {"archive": archive} if archive else {}
        async with self.rig.client.http.get(f"{self.rig.url}/_sim/stats", params=query) as response:
            return await response.json()

    async def count(self, seconds):
        await self.control("stats", None)
        await self.work(seconds)
        return await self.stats()
