"""The Kubernetes API on plain dicts. The client's typed models would cost more than the requests do."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

import aiohttp
import orjson
from kubernetes.aio import config
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration

from ppaflow.api.base import Json, Resource
from ppaflow.errors import Retry, Stall
from ppaflow.text import one_line

JOBS = Resource("batch", "v1", "jobs", "Job")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
SECRETS = Resource("", "v1", "secrets", "Secret")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
PODS = Resource("", "v1", "pods", "Pod")
KUBE_EVENTS = Resource("", "v1", "events", "Event")
ACCESS_REVIEWS = Resource("authorization.k8s.io", "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview")

PAGE_SIZE = 500
WATCH_SECONDS = 60


class Unreachable(Retry):
    """No answer, or one that asks for patience. A write may have happened all the same."""


class Conflict(Retry):
    """The name is taken, or the object changed since it was read."""


class Refused(Stall):
    """A 4xx answer other than a conflict or a request to slow down."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.status = status


class NotFound(Refused):
    pass


KUBE_ERRORS = (Unreachable, Conflict, Refused)


class Kube:
    """Raises Conflict, NotFound or Refused for the API server's answers, and Unreachable when there is none."""

    def __init__(self, client: ApiClient, default_namespace: str = "default", timeout: float = 20) -> None:
        self.client = client
        self.default_namespace = default_namespace
        self.timeout = timeout
        self._written: dict[Resource, int] = {}

    @classmethod
    @asynccontextmanager
    async def connect(cls, context: str | None = None, timeout: float = 20) -> AsyncIterator[Self]:
        """Finds the cluster as kubectl does: KUBECONFIG, then ~/.kube/config, then the Pod's own account."""
        configuration = Configuration()
        namespace = "default"
        files = os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())
        has_file = any(map(os.path.isfile, files.split(os.pathsep)))
        if not has_file and "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise Stall("NoCluster", f"There is no kubeconfig at {files}. Set KUBECONFIG.")
        # Looking up proxies and .netrc costs a thread hop on every request.
        configuration.client_session_kwargs = {"trust_env": any(k.lower() == "https_proxy" for k in os.environ)}
        try:
            if has_file:
                loader = await config.load_kube_config(files, context, configuration, persist_config=False)
                namespace = loader.current_context["context"].get("namespace", namespace)
            else:
                config.load_incluster_config(client_configuration=configuration)
            client = ApiClient(configuration)
        except Exception as error:
            # A parser's message would quote the file, tokens included.
            cause = one_line(str(error)) if isinstance(error, config.ConfigException) else type(error).__name__
            raise Stall("NoCluster", f"Cannot use the kubeconfig {files} ({cause}). Set KUBECONFIG.") from None
        async with client:
            yield cls(client, namespace, timeout)

    async def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        try:
            return await self.request("GET", resource.path(namespace, name))
        except NotFound:
            return None

    async def create(self, resource: Resource, namespace: str | None, body: Json, **query: str) -> Json:
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        return self._wrote(resource, await self.request("POST", resource.path(namespace), typed, **query))

    async def patch(self, resource: Resource, namespace: str, name: str, patch: Json, subresource: str = "") -> Json:
        """A merge patch. With `metadata.resourceVersion` in it, it applies to that version alone."""
        return self._wrote(resource, await self.request("PATCH", resource.path(namespace, name, subresource), patch))

    async def delete(self, resource: Resource, namespace: str, name: str, **preconditions: str) -> None:
        options = {"propagationPolicy": "Background", "preconditions": preconditions}
        try:
            await self.request("DELETE", resource.path(namespace, name), options)
        except NotFound:
            return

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
        query = {"resourceVersion": str(self._written.get(resource, 0)), "resourceVersionMatch": "NotOlderThan"}
        try:
            return (await self.request("GET", resource.path(namespace), None, **query, **selectors))["items"] or []
        except Unreachable as error:
            if "Too large resource version" not in error.message:
                raise
        # The cache is far behind, or etcd has been restored.
        self._written.pop(resource, None)
        return await self.list(resource, namespace, **selectors)

    def _wrote(self, resource: Resource, body: Json) -> Json:
        version = int(body["metadata"].get("resourceVersion") or 0)
        self._written[resource] = max(version, self._written.get(resource, 0))
        return body

    async def list(self, resource: Resource, namespace: str | None, **query: str) -> list[Json]:
        return [item async for item in self.each(resource, namespace, **query)]

    async def watch(self, resource: Resource, namespace: str | None, **query: str) -> AsyncIterator[tuple[str, Json]]:
        """Yields (type, object) for about a minute. With no `resourceVersion`, it starts with what exists."""
        query |= {"watch": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        async with self._send("GET", resource.path(namespace), None, query, WATCH_SECONDS + 10) as response:
            async for line in response.content:
                change = orjson.loads(line)
                if change["type"] == "ERROR":
                    raise Retry("WatchExpired", one_line(change["object"].get("message", "")))
                yield change["type"], change["object"]

    async def request(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        async with self._send(method, path, body, query, self.timeout) as response:
            answer: Json = orjson.loads(await response.read())
            return answer

    @asynccontextmanager
    async def _send(
        self, method: str, path: str, body: Json | None, query: dict[str, str], seconds: float
    ) -> AsyncIterator[Any]:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            _, url, headers, _, _ = await self.client.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                auth_settings=["BearerToken"],
            )
            timeout = aiohttp.ClientTimeout(total=seconds)
            answer = await self.client.call_api(method, url, headers, body, _request_timeout=timeout)
            async with answer.response as response:
                if response.status >= 300:
                    raise _error(response.status, response.content_type, await response.read())
                yield response
        except (TimeoutError, aiohttp.ClientError, OSError, orjson.JSONDecodeError) as error:
            cause = one_line(str(error)) if isinstance(error, OSError) and str(error) else type(error).__name__
            raise Unreachable("KubernetesUnavailable", f"The API server did not answer: {cause}") from None


def _error(status: int, content_type: str, body: bytes) -> Exception:
    answer = orjson.loads(body) if content_type == "application/json" else {"message": body.decode(errors="replace")}
    message = one_line(answer.get("message", ""), 1000)
    reason = answer.get("reason") or "Refused"
    if status == 409:
        return Conflict(reason, message)
    if status in (408, 410, 429) or status >= 500:
        return Unreachable("KubernetesUnavailable", f"The API server answered {status}: {message}")
    return (NotFound if status == 404 else Refused)(status, reason, message)


def merge_patch(old: Json, new: Json) -> Json:
    """The merge patch that turns `old` into `new`; empty when they are equal."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if both_maps else value
    return patch
