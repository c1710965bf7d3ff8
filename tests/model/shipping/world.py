"""The same world, watched by the oracle of promise 8."""

from model.shipping.oracle import ShippingOracle
from model.world import World
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.kube import JOBS


class ShippingWorld(World):
    async def open(self):
        await super().open()
        self.shipping = self.writes = ShippingOracle(self)

    async def apply(self, spec):
        await super().apply(spec)
        self.shipping.on_edit(spec)

    async def delete_subscription(self):
        if self.shipping.edits[-1].spec:
            self.clock.tick()
            await self.kube.delete(PPASubscription.resource, self.namespace, self.name)
            self.shipping.on_edit(None)

    def _on_change(self, wire, resource, body):
        if resource == JOBS and not body["spec"]["suspend"]:
            self.shipping.on_job(wire, body)
        elif resource == StageRun.resource and wire is not self.kube:
            self.shipping.on_run(wire, body)
