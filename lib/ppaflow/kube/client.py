"""The Kubernetes API on plain dicts. The client's typed models would cost more than the requests do."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self

import orjson

from ppaflow.api.base import Json, Resource
from ppaflow.base.errors import Retry
from ppaflow.base.text import one_line
from ppaflow.kube.connection import Connection
from ppaflow.kube.errors import NotFound, Unreachable
from ppaflow.kube.kubeconfig import find_context

PAGE_SIZE = 500
WATCH_SECONDS = 60
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class Kube:
    """Raises Conflict, NotFound or Refused for the API server's answers, and Unreachable when there is none."""

    def __init__(self, client: Connection, default_namespace: str = "default", timeout: float = 20) -> None:
        self.client = client
        self.default_namespace = default_namespace
        self.timeout = timeout
        self._written: dict[Resource, int] = {}

    @classmethod
    @asynccontextmanager
    async def connect(cls, context: str | None = None, timeout: float = 20) -> AsyncIterator[Self]:
        found = find_context(context)
        async with Connection.open(found) as client:
            yield cls(client, found.namespace, timeout)

    async def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        try:
            return await self.request("GET", resource.path(namespace, name))
        except NotFound:
            return None

    async def create(self, resource: Resource, namespace: str | None, body: Json, **query: str) -> Json:
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        return self._wrote(resource, await self.request("POST", resource.path(namespace), typed, **query))

    async def rehearse(self, resource: Resource, namespace: str, body: Json) -> list[str]:
        """A strict dry run of `create`. Returns the API server's warnings, such as Pod Security's."""
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        async with self.client.send("POST", resource.path(namespace), typed, query, self.timeout) as response:
            await response.read()
            quoted = _WARNING.findall(",".join(response.headers.getall("Warning", ())))
        return [one_line(re.sub(r"\\(.)", r"\1", text), 1000) for text in quoted]

    async def patch(self, resource: Resource, namespace: str, name: str, patch: Json, subresource: str = "") -> Json:
        """A merge patch. With `metadata.resourceVersion` in it, it applies to that version alone."""
        return self._wrote(resource, await self.request("PATCH", resource.path(namespace, name, subresource), patch))

    async def delete(self, resource: Resource, namespace: str, name: str, **preconditions: str) -> None:
        options = {"propagationPolicy": "Background", "preconditions": preconditions}
        with suppress(NotFound):
            await self.request("DELETE", resource.path(namespace, name), options)

    async def each(self, resource: Resource, namespace: str | None, **query: str) -> AsyncIterator[Json]:
        """Every object that `labelSelector` and `fieldSelector` leave, read a page at a time."""
        query.setdefault("limit", str(PAGE_SIZE))
        while True:
            page = await self.request("GET", resource.path(namespace), None, **query)
            for item in page["items"] or ():
                yield item
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def cached(self, resource: Resource, namespace: str | None, **selectors: str) -> list[Json]:
        """From the API server's cache, and no older than this client's last write to the kind. For short results.

        Before etcd 3.5.13, a consistent list reads every object of the kind from etcd, whatever its selectors.
        """
        page = await self._from_cache(resource, namespace, **selectors)
        return (page["items"] or []) if page else await self.list(resource, namespace, **selectors)

    async def scan(self, resource: Resource, namespace: str | None, **selectors: str) -> AsyncIterator[Json]:
        """As `cached` if the result fits a page, and otherwise as `each`."""
        page = await self._from_cache(resource, namespace, limit=str(PAGE_SIZE), **selectors)
        if page and not page["metadata"].get("continue"):
            for item in page["items"] or ():
                yield item
        else:
            async for item in self.each(resource, namespace, **selectors):
                yield item

    async def _from_cache(self, resource: Resource, namespace: str | None, **query: str) -> Json | None:
        """None if the cache is far behind, or etcd has been restored."""
        # With version 0, the API server would ignore a limit.
        query |= {"resourceVersion": str(self._written.get(resource) or 1), "resourceVersionMatch": "NotOlderThan"}
        try:
            return await self.request("GET", resource.path(namespace), None, **query)
        except Unreachable as error:
            if "Too large resource version" not in error.message:
                raise
        self._written.pop(resource, None)
        return None

    def _wrote(self, resource: Resource, body: Json) -> Json:
        version = int(body["metadata"].get("resourceVersion") or 0)
        self._written[resource] = max(version, self._written.get(resource, 0))
        return body

    async def list(self, resource: Resource, namespace: str | None, **query: str) -> list[Json]:
        return [item async for item in self.each(resource, namespace, **query)]

    async def watch(self, resource: Resource, namespace: str | None, **query: str) -> AsyncIterator[tuple[str, Json]]:
        """Yields (type, object) for about a minute. With no `resourceVersion`, it starts with what exists."""
        query |= {"watch": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        async with self.client.send("GET", resource.path(namespace), None, query, WATCH_SECONDS + 10) as response:
            async for line in response.content:
                change = orjson.loads(line)
                if change["type"] == "ERROR":
                    raise Retry("WatchExpired", one_line(change["object"].get("message", "")))
                yield change["type"], change["object"]

    async def request(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        async with self.client.send(method, path, body, query, self.timeout) as response:
            answer: Json = orjson.loads(await response.read())
            return answer


def merge_patch(old: Json, new: Json) -> Json:
    """The merge patch that turns `old` into `new`; empty when they are equal."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if both_maps else value
    return patch
