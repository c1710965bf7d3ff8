"""A proxy between an operator and the real API server, which kills the operator at a chosen write."""

import asyncio
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from typing import NamedTuple

import aiohttp
import yaml
from aiohttp import web

from ppaflow_sandbox.cluster.access import write_kubeconfig
from ppaflow_sandbox.waiting import eventually

RECORDS = ("stageruns", "jobs", "packagereleases", "packageuploadevents")


class Write(NamedTuple):
    method: str
    plural: str
    body: dict


class Tripwire:
    """`writes` lists the writes to records and Jobs. `started` holds each Job UID that a watch saw unsuspended."""

    def __init__(self, stack):
        self.writes, self.started = [], {}
        self.silenced = None
        """The plural of a kind whose watch stays open and shows nothing."""
        self._operator, self._kube = stack.operator, stack.kube
        self._trap, self._is_dead = None, False
        self._token = yaml.safe_load(stack.kube.kubeconfig.read_text())["users"][0]["user"]["token"]
        self._port = stack.workspace.free_port()
        kubeconfig = stack.workspace.directory / "tripwire-kubeconfig"
        write_kubeconfig(kubeconfig, f"http://127.0.0.1:{self._port}", stack.kube.authority, self._token)
        stack.operator.env = {**stack.operator.env, "KUBECONFIG": str(kubeconfig)}

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)], daemon=True)
        self._thread.start()
        assert listening.wait(60)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        assert self._watching.cancelled(), f"The watch of Jobs ended early: {self._watching.exception()!r}"

    @contextmanager
    def killing(self, is_fatal, applied=True):
        """Leaves the operator dead. It never sees the answer to the fatal write, which may or may not be `applied`."""
        self._trap = (is_fatal, applied)
        yield
        eventually(lambda: self._is_dead, what="the fatal write")
        assert self._operator.child.returncode == -9

    def revive(self):
        self._is_dead = False
        self._operator.start()

    async def _serve(self, listening):
        self._loop, self._stop, self._turn = asyncio.get_running_loop(), asyncio.Event(), asyncio.Lock()
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self._kube.authority))
        headers = {"Authorization": f"Bearer {self._token}"}
        timeout = aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout) as self._upstream:
            runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=False), shutdown_timeout=0.1)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", self._port).start()
            self._watching = asyncio.create_task(self._watch_jobs())
            listening.set()
            await self._stop.wait()
            self._watching.cancel()
            await runner.cleanup()

    async def _watch_jobs(self):
        url = f"{self._kube.server}/apis/batch/v1/namespaces/{self._kube.namespace}/jobs"
        # Without a version, the API server may end the watch at once because its cache is behind.
        async with self._upstream.get(url, params={"watch": "true", "resourceVersion": "0"}) as response:
            async for line in response.content:
                job = json.loads(line)["object"]
                assert job["kind"] == "Job", job
                if not job["spec"]["suspend"]:
                    self.started[job["metadata"]["uid"]] = job

    async def _handle(self, request):
        body = await request.read()
        plural = next((part for part in request.path.split("/") if part in RECORDS), None)
        if request.method == "GET" or not plural or "dryRun" in request.query:
            return await self._relay(request, body)
        # One write at a time, so that none slips past the fatal one.
        async with self._turn:
            if self._is_dead:
                return web.Response(status=503)
            write = Write(request.method, plural, json.loads(body))
            self.writes.append(write)
            if not (self._trap and self._trap[0](write)):
                return await self._relay(request, body)
            if self._trap[1]:
                async with self._forward(request, body) as answer:
                    assert answer.ok, await answer.text()
            self._operator.kill()
            self._trap, self._is_dead = None, True
            return web.Response(status=503)

    def _forward(self, request, body):
        headers = {name: request.headers[name] for name in ("Accept", "Content-Type") if name in request.headers}
        url = self._kube.server + request.raw_path
        return self._upstream.request(request.method, url, data=body or None, headers=headers)

    async def _relay(self, request, body):
        async with self._forward(request, body) as answer:
            response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
            with suppress(ConnectionError, aiohttp.ClientError):
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    if not ("watch" in request.query and request.path.endswith(f"/{self.silenced}")):
                        await response.write(chunk)
            return response
