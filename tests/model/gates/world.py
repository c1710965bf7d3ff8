"""The same world, watched by the oracle of the gates."""

from aiohttp import web

from model.gates.oracle import GateOracle
from model.world import World
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS


class GatedWorld(World):
    async def open(self):
        await super().open()
        self.gates = GateOracle(self)

    async def apply(self, spec):
        await super().apply(spec)
        self.gates.edited_at.append(self.clock())

    def _on_change(self, wire, resource, body):
        if any(each.wire is wire for each in self.operators.values()):
            self.gates.overtaken.update(each.wire for each in self.operators.values() if each.wire is not wire)
        if resource == JOBS and not body["spec"]["suspend"]:
            self.gates.on_job(wire, body)
        elif resource == StageRun.resource:
            self.gates.on_run(wire, body)

    async def _on_notification(self, request):
        self.gates.on_alert((await request.json())["data"], request.headers["Idempotency-Key"])
        return web.Response()
