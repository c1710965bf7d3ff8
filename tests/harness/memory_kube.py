"""A Kube whose objects live in a dict. tests/store/test_contract.py holds it to the real API server.

It has no controllers, so no garbage collection, and it checks no schema, CEL rule or right.
"""

import asyncio
import re
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from typing import NamedTuple
from urllib.parse import unquote
from uuid import UUID

import orjson

from harness import stored_forms
from harness.selectors import has_fields, has_labels
from ppaflow.api.base import GROUP, Resource
from ppaflow.api.crds import KINDS
from ppaflow.base.clock import stamp, utc_now
from ppaflow.kube import CONFIG_MAPS, JOBS, KUBE_EVENTS, LEASES, PODS, SECRETS, Kube
from ppaflow.kube.errors import error_for

RESOURCES = {
    each.plural: each
    for each in (CONFIG_MAPS, JOBS, KUBE_EVENTS, LEASES, PODS, SECRETS, *(kind.resource for kind in KINDS))
}
WITH_STATUS = ("PPASubscription", "Job", "Pod")
_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/(status))?")
_SERVERS_OWN = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")


class Request(NamedTuple):
    method: str
    resource: Resource
    namespace: str | None
    name: str
    """Also for a POST. Empty for a listing."""
    subresource: str
    body: dict
    query: dict


class Change(NamedTuple):
    type: str
    """ADDED, MODIFIED or DELETED, as in a watch."""
    resource: Resource
    body: dict


def refusal(status, message="refused by the test", reason=""):
    """What Kube raises for this answer."""
    return error_for(status, "application/json", orjson.dumps({"reason": reason, "message": message}))


class MemoryKube(Kube):
    def __init__(self, clock=utc_now):
        super().__init__(None)
        self.clock = clock
        self.objects = {}
        """By (resource, namespace, name). A test may put here what no request could."""
        self.requests = []
        self.changes = []
        self.watchers = []
        """Each is called with every Change, as it is stored."""
        self.hooks = []
        """Each is `async hook(request, proceed)`, and may raise or wait before or after it awaits `proceed()`."""
        self._version = 0
        self._serials = count(1)
        self._unread_pages = {}

    @contextmanager
    def hooked(self, hook):
        self.hooks.append(hook)
        try:
            yield
        finally:
            self.hooks.remove(hook)

    def refusing(self, is_chosen, status=403, message="refused by the test", applied=False):
        """Inside `with`, the chosen requests fail. With `applied`, they take effect and only the answer is lost."""

        async def refuse(request, proceed):
            if not is_chosen(request):
                return await proceed()
            if applied:
                await proceed()
            raise refusal(status, message)

        return self.hooked(refuse)

    async def rehearse(self, resource, namespace, body):
        await self.create(resource, namespace, body, dryRun="All")
        return []

    async def request(self, method, path, body=None, **query):
        namespace, plural, name, subresource = (unquote(each or "") for each in _PATH.fullmatch(path).groups())
        body = _copy(body or {})
        name = name or body.get("metadata", {}).get("name", "")
        request = Request(method, RESOURCES[plural], namespace or None, name, subresource, body, query)
        self.requests.append(request)
        proceed = partial(self._answer, request)
        for hook in reversed(self.hooks):
            proceed = partial(hook, request, proceed)
        return await proceed()

    async def _answer(self, request):
        # Other tasks run while a request is on its way, and while its answer is.
        await asyncio.sleep(0)
        if request.method == "POST":
            answer = self._create(request)
        elif not request.name:
            answer = self._list(request)
        elif old := self.objects.get((request.resource, request.namespace, request.name)):
            answer = {"GET": lambda *_: old, "PATCH": self._patch, "DELETE": self._delete}[request.method](request, old)
        else:
            raise refusal(404, f'{request.resource.plural} "{request.name}" not found', "NotFound")
        await asyncio.sleep(0)
        return _copy(answer)

    def _list(self, request):
        resource, query = request.resource, request.query
        if token := query.get("continue"):
            version, items = self._unread_pages[token]
        else:
            fields = has_fields(query.get("fieldSelector", ""), _selectable(resource))
            labels = has_labels(query.get("labelSelector", ""))
            if not fields:
                raise refusal(400, f"field label not supported: {query['fieldSelector']}", "BadRequest")
            keys = sorted(key for key in self.objects if key[0] == resource and request.namespace in (None, key[1]))
            version, items = (
                self._version,
                [each for each in map(self.objects.get, keys) if labels(each) and fields(each)],
            )
        metadata, limit = {"resourceVersion": str(version)}, int(query.get("limit", len(items)))
        if items[limit:]:
            metadata["continue"] = str(next(self._serials))
            self._unread_pages[metadata["continue"]] = version, items[limit:]
        return {"metadata": metadata, "items": [stored_forms.as_listed(each) for each in items[:limit]]}

    def _create(self, request):
        new, serial = _merged({}, request.body), next(self._serials)
        meta = new["metadata"] = {key: value for key, value in new["metadata"].items() if key not in _SERVERS_OWN}
        meta["name"] = request.name or f"{meta['generateName'][:58]}{serial:05x}"
        meta |= {"namespace": request.namespace, "uid": str(UUID(int=serial)), "creationTimestamp": stamp(self.clock())}
        if request.resource.kind in WITH_STATUS:
            new["status"] = {}
        if request.resource.group not in ("", LEASES.group):
            meta["generation"] = 1
        _settle(new)
        if (request.resource, request.namespace, meta["name"]) in self.objects:
            raise refusal(409, f'{request.resource.plural} "{meta["name"]}" already exists', "AlreadyExists")
        return new if request.query.get("dryRun") else self._store("ADDED", request.resource, new)

    def _patch(self, request, old):
        new, was = _merged(_copy(old), request.body), old["metadata"]
        asked = new["metadata"]
        _require(was, {"resourceVersion": asked.get("resourceVersion") or was["resourceVersion"]})
        # A custom kind's status endpoint drops the patch's metadata before anything checks it.
        if asked["uid"] != was["uid"] and not (request.subresource and request.resource.group == GROUP):
            raise refusal(422, f"metadata.uid: Invalid value: {asked['uid']}: field is immutable", "Invalid")
        has_own_status = request.resource.kind in WITH_STATUS
        if request.subresource and not has_own_status:
            raise refusal(404, "the server could not find the requested resource", "NotFound")
        if has_own_status:
            rest, status = (_copy(old), new) if request.subresource else (new, old)
            new = rest | {"status": status.get("status", {})}
        meta = new["metadata"]
        meta |= {key: was[key] for key in _SERVERS_OWN if key in was}
        _settle(new)
        if new == old:
            return old
        apart = ("metadata", "status") if has_own_status else ("metadata",)
        if "generation" in meta and any(new.get(key) != old.get(key) for key in {*new, *old} - {*apart}):
            meta["generation"] += 1
        if "deletionTimestamp" in meta:
            if {*meta.get("finalizers", ())} - {*was["finalizers"]}:
                raise refusal(422, "no new finalizers can be added if the object is being deleted", "Invalid")
            if "finalizers" not in meta:
                self._store("DELETED", request.resource, _copy(old))
                return new
        return self._store("MODIFIED", request.resource, new)

    def _delete(self, request, old):
        _require(old["metadata"], request.body.get("preconditions", {}))
        new = _copy(old)
        meta = new["metadata"]
        if "finalizers" not in meta:
            return self._store("DELETED", request.resource, new)
        if "deletionTimestamp" in meta:
            return old
        meta["deletionTimestamp"] = stamp(self.clock())
        if "generation" in meta:
            meta["generation"] += 1
        return self._store("MODIFIED", request.resource, new)

    def _store(self, how, resource, body):
        self._version += 1
        body["metadata"]["resourceVersion"] = str(self._version)
        key = resource, body["metadata"]["namespace"], body["metadata"]["name"]
        if how == "DELETED":
            del self.objects[key]
        else:
            self.objects[key] = body
        change = Change(how, resource, _copy(body))
        self.changes.append(change)
        for watcher in self.watchers:
            watcher(change)
        return body


@cache
def _selectable(resource):
    own = {kind.resource: [path.lstrip(".") for path in kind.selectable] for kind in KINDS}
    own[KUBE_EVENTS] = ["type", "reason", *(f"involvedObject.{each}" for each in ("kind", "name", "uid"))]
    return {"metadata.name", "metadata.namespace", *own.get(resource, ())}


def _require(metadata, preconditions):
    for key, value in preconditions.items():
        if metadata[key] != value:
            raise refusal(409, f"the object has been modified: its {key} is {metadata[key]}, not {value}", "Conflict")


def _settle(body):
    stored_forms.complete(body)
    if invalid := stored_forms.invalid_text(body["metadata"]):
        raise refusal(422, f"metadata: Invalid value: {invalid[0]!r}", "Invalid")


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    both = old | {key: _merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


def _copy(body):
    return orjson.loads(orjson.dumps(body))
