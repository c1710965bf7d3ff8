"""The same cases on MemoryKube and on the real API server."""

from datetime import UTC, datetime
from functools import partial

import pytest

from harness.memory_kube import MemoryKube
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.kube import CONFIG_MAPS, JOBS, SECRETS, Conflict, Kube, NotFound, Refused
from ppaflow_sandbox.subscription import job_stage

RUNS, SUBSCRIPTIONS = StageRun.resource, PPASubscription.resource
STAGE = job_stage("smoke", "Built")
POD = STAGE["job"]["spec"]["template"]["spec"] | {"restartPolicy": "Never"}
BODIES = {
    CONFIG_MAPS: {"data": {"a": "1"}},
    SECRETS: {},
    # No controller touches a Job that another is said to manage.
    JOBS: {"spec": {"suspend": True, "managedBy": "ppaflow.dev/test", "template": {"spec": POD}}},
    RUNS: {
        "spec": {"subscription": "nightly", "stage": "smoke", "package": "hello", "version": "1", "series": "noble"}
    },
    SUBSCRIPTIONS: {"spec": {"archive": "ppa:acme/nightly", "stages": [STAGE]}},
}
EDITS = {
    CONFIG_MAPS: {"data": {"a": "2"}},
    JOBS: {"spec": {"ttlSecondsAfterFinished": 1000}},
    RUNS: {"status": {"phase": "Running"}},
    SUBSCRIPTIONS: {"spec": {"suspend": True}},
}
every_kind = pytest.mark.parametrize("kind", EDITS, ids=lambda kind: kind.plural)
UNUSED_UID = "11111111-1111-1111-1111-111111111111"


class Scope:
    """A Kube's methods, with the namespace filled in."""

    def __init__(self, kube, namespace):
        self.kube, self.namespace = kube, namespace

    def __getattr__(self, method):
        return lambda kind, *more, **options: getattr(self.kube, method)(kind, self.namespace, *more, **options)

    async def make(self, kind, name="one", fields=None, **metadata):
        return await self.create(kind, {"metadata": {"name": name, **metadata}, **BODIES[kind], **(fields or {})})

    async def names(self, kind, **query):
        listed = [each["metadata"]["name"] for each in await self.list(kind, **query)]
        assert sorted(each["metadata"]["name"] for each in await self.cached(kind, **query)) == listed
        assert sorted([each["metadata"]["name"] async for each in self.scan(kind, **query)]) == listed
        return "".join(listed)


def version(body):
    return int(body["metadata"]["resourceVersion"])


class Contract:
    async def test_a_scan_of_more_than_a_page_gives_each_object_once(self, api, monkeypatch):
        monkeypatch.setattr("ppaflow.kube.client.PAGE_SIZE", 2)
        for name in "abcde":
            await api.make(RUNS, name)
        assert await api.names(RUNS) == "abcde"

    @every_kind
    async def test_a_created_object_gets_an_identity(self, api, kind):
        assert await api.get(kind, "one") is None
        made = await api.make(kind, uid=UNUSED_UID)
        meta = made["metadata"]
        assert made == await api.get(kind, "one")
        assert (made["apiVersion"], made["kind"], meta["namespace"]) == (kind.api_version, kind.kind, api.namespace)
        assert meta["uid"] != UNUSED_UID
        assert meta.get("generation") == (None if kind == CONFIG_MAPS else 1)
        assert datetime.strptime(meta["creationTimestamp"], "%Y-%m-%dT%H:%M:%S%z").tzinfo == UTC

    @every_kind
    async def test_a_name_is_taken_until_it_is_deleted(self, api, kind):
        first = await api.make(kind)
        with pytest.raises(Conflict) as taken:
            await api.make(kind)
        assert taken.value.reason == "AlreadyExists"
        await api.delete(kind, "one")
        await api.delete(kind, "one")
        with pytest.raises(NotFound):
            await api.patch(kind, "one", EDITS[kind])
        second = await api.make(kind)
        assert second["metadata"]["uid"] != first["metadata"]["uid"]
        assert version(second) > version(first)

    async def test_generated_names_differ(self, api):
        body = {"metadata": {"generateName": "run-"}}
        names = {(await api.create(CONFIG_MAPS, body))["metadata"]["name"] for _ in range(3)}
        assert len(names) == 3
        assert all(name.startswith("run-") and len(name) == 9 for name in names)

    @pytest.mark.parametrize("metadata", [{"name": "One"}, {"labels": {"a": "1+2"}}, {"labels": {"a": "x" * 64}}])
    async def test_a_bad_name_or_label_is_refused(self, api, metadata):
        with pytest.raises(Refused) as refusal:
            await api.make(RUNS, **metadata)
        assert refusal.value.status == 422

    async def test_a_rehearsal_stores_nothing(self, api):
        body = {"metadata": {"name": "one"}, **BODIES[JOBS]}
        assert await api.rehearse(JOBS, body) == []
        await api.create(JOBS, body)
        with pytest.raises(Conflict):
            await api.rehearse(JOBS, body)

    @every_kind
    async def test_only_a_change_makes_a_version_and_metadata_makes_no_generation(self, api, kind):
        made = await api.make(kind)
        edited = await api.patch(kind, "one", EDITS[kind])
        assert version(edited) > version(made)
        assert await api.patch(kind, "one", EDITS[kind]) == edited
        labelled = await api.patch(kind, "one", {"metadata": {"labels": {"a": "b"}}})
        assert version(labelled) > version(edited)
        assert labelled["metadata"].get("generation") == (None if kind == CONFIG_MAPS else 2)

    async def test_a_patch_merges_maps_replaces_lists_and_drops_nulls(self, api):
        status = {"phase": "Waiting", "reason": "Old", "message": "kept", "members": [_member("a"), _member("b")]}
        await api.make(RUNS, fields={"status": status}, labels={"a": "1"})
        changes = {"reason": None, "members": [_member("c")], "job": {"name": "j", "uid": "u"}, "result": None}
        run = await api.patch(RUNS, "one", {"metadata": {"labels": {"a": None}}, "status": changes})
        assert "labels" not in run["metadata"]
        assert run["status"] == {
            "phase": "Waiting",
            "message": "kept",
            "members": [_member("c")],
            "job": changes["job"],
        }

    @every_kind
    async def test_a_patch_for_another_version_is_a_conflict(self, api, kind):
        read = {"metadata": {"resourceVersion": (await api.make(kind))["metadata"]["resourceVersion"]}}
        edited = await api.patch(kind, "one", EDITS[kind] | read)
        with pytest.raises(Conflict):
            await api.patch(kind, "one", EDITS[kind] | read)
        assert await api.get(kind, "one") == edited

    @every_kind
    async def test_a_patch_for_another_uid_is_refused(self, api, kind):
        made = await api.make(kind)
        with pytest.raises(Refused) as refusal:
            await api.patch(kind, "one", EDITS[kind] | {"metadata": {"uid": UNUSED_UID}})
        assert refusal.value.status == 422
        own = {"metadata": {"uid": made["metadata"]["uid"]}}
        assert await api.get(kind, "one") == made
        assert version(await api.patch(kind, "one", EDITS[kind] | own)) > version(made)

    async def test_a_subscriptions_status_patch_heeds_the_version_but_not_the_uid(self, api):
        made = await api.make(SUBSCRIPTIONS)
        patch = {"metadata": {"uid": UNUSED_UID}, "status": {"observedGeneration": 1}}
        after = await api.patch(SUBSCRIPTIONS, "one", patch, "status")
        assert (after["status"], after["metadata"]["uid"]) == (patch["status"], made["metadata"]["uid"])
        with pytest.raises(Conflict):
            await api.patch(SUBSCRIPTIONS, "one", patch | {"metadata": made["metadata"]}, "status")

    @every_kind
    async def test_a_deletion_has_preconditions(self, api, kind):
        old = (await api.make(kind))["metadata"]
        new = (await api.patch(kind, "one", EDITS[kind]))["metadata"]
        for stale in ({"uid": UNUSED_UID}, {"uid": old["uid"], "resourceVersion": old["resourceVersion"]}):
            with pytest.raises(Conflict):
                await api.delete(kind, "one", **stale)
        await api.delete(kind, "one", uid=new["uid"], resourceVersion=new["resourceVersion"])
        assert await api.get(kind, "one") is None

    @pytest.mark.parametrize(
        ("kind", "status", "empty"),
        [(JOBS, {"failed": 1}, {}), (SUBSCRIPTIONS, {"observedGeneration": 1}, {"observedGeneration": -1})],
        ids=["jobs", "ppasubscriptions"],
    )
    async def test_status_is_written_apart(self, api, kind, status, empty):
        made = await api.make(kind, fields={"status": status})
        assert made["status"] == empty
        assert (await api.patch(kind, "one", {"status": status}))["status"] == empty
        after = await api.patch(kind, "one", {"status": status, **EDITS[kind]}, "status")
        assert (after["status"], after["spec"], after["metadata"]["generation"]) == (status, made["spec"], 1)

    async def test_a_run_has_no_status_of_its_own(self, api):
        assert (await api.make(RUNS, fields=EDITS[RUNS]))["status"] == {"phase": "Running"}
        with pytest.raises(NotFound):
            await api.patch(RUNS, "one", EDITS[RUNS], "status")

    async def test_a_subscription_gets_its_defaults(self, api):
        await api.make(SUBSCRIPTIONS)
        spec = (await api.patch(SUBSCRIPTIONS, "one", {"spec": {"mode": None}}))["spec"]
        assert (spec["mode"], spec["sweepInterval"], spec["suspend"]) == ("Shadow", "10m", False)

    @every_kind
    async def test_a_finalizer_holds_a_deletion(self, api, kind):
        await api.make(kind, finalizers=["ppaflow.dev/a"])
        await api.delete(kind, "one")
        held = await api.get(kind, "one")
        assert held["metadata"]["deletionTimestamp"]
        assert held["metadata"].get("generation") == (None if kind == CONFIG_MAPS else 2)
        await api.delete(kind, "one")
        with pytest.raises(Refused):
            await api.patch(kind, "one", {"metadata": {"finalizers": ["ppaflow.dev/a", "ppaflow.dev/b"]}})
        assert await api.get(kind, "one") == held
        await api.patch(kind, "one", {"metadata": {"finalizers": []}})
        assert await api.get(kind, "one") is None

    async def test_label_selectors(self, api):
        for name, labels in {"a": {"x/k": "1", "m": "1"}, "b": {"x/k": "2"}, "c": {"x/k": ""}, "d": {}}.items():
            await api.make(RUNS, name, labels=labels)
        expected = {"x/k=1": "a", "x/k=": "c", "x/k!=1": "bcd", "x/k": "abc", "!x/k": "d", "x/k notin (1,2)": "cd"}
        expected |= {"x/k in (1, 2)": "ab", "x/k in (1,2),!m": "b", "m,x/k==2": "", "": "abcd"}
        assert {each: await api.names(RUNS, labelSelector=each) for each in expected} == expected

    async def test_field_selectors(self, api):
        await api.make(RUNS, "a", {"status": {"phase": "Running", "reason": "x,y=z"}})
        await api.make(RUNS, "b", {"status": {"phase": "Waiting"}})
        await api.make(RUNS, "c")
        expected = {"status.phase=Running": "a", "status.phase!=Running": "bc", "status.phase=": "c"}
        expected |= {"status.phase!=,status.reason=": "b", r"status.reason=x\,y\=z": "a", "metadata.name==b": "b"}
        assert {each: await api.names(RUNS, fieldSelector=each) for each in expected} == expected
        with pytest.raises(Refused) as refusal:
            await api.list(RUNS, fieldSelector="status.message=x")
        assert refusal.value.status == 400

    async def test_pages_are_sorted_and_show_one_moment(self, api):
        for name in "dbace":
            await api.make(RUNS, name)
        pages = api.each(RUNS, limit="2")
        first = await anext(pages)
        await api.delete(RUNS, "d")
        await api.make(RUNS, "f")
        assert [each["metadata"]["name"] for each in [first, *[each async for each in pages]]] == [*"abcde"]

    @every_kind
    async def test_a_listing_covers_one_namespace_or_all(self, api, kind):
        made = await api.make(kind, labels={"in": api.namespace})
        listing = partial(api.kube.list, kind, labelSelector=f"in={api.namespace}")
        [found] = await listing(None)
        assert found["metadata"] == made["metadata"]
        assert ("kind" in found) == (kind in (RUNS, SUBSCRIPTIONS))
        assert await listing("kube-public") == []

    async def test_string_data_becomes_data(self, api):
        await api.make(SECRETS, fields={"data": {"a": "eA==", "b": "eA=="}, "stringData": {"b": "y"}})
        secret = await api.patch(SECRETS, "one", {"stringData": {"c": "z"}})
        assert (secret["data"], secret.get("stringData")) == ({"a": "eA==", "b": "eQ==", "c": "eg=="}, None)
        assert "data" not in await api.patch(SECRETS, "one", {"data": dict.fromkeys("abc")})

    async def test_each_stored_change_is_told_once(self, api, changes_since):
        since = await api.make(CONFIG_MAPS)
        await api.make(RUNS, finalizers=["ppaflow.dev/a"])
        await api.patch(RUNS, "one", EDITS[RUNS])
        await api.patch(RUNS, "one", EDITS[RUNS])
        await api.delete(RUNS, "one")
        await api.patch(RUNS, "one", {"metadata": {"finalizers": None}})
        changes = await changes_since(version(since))
        assert [how for how, _ in changes] == ["ADDED", "MODIFIED", "MODIFIED", "DELETED"]
        versions = [version(body) for _, body in changes]
        assert versions == sorted(set(versions))


def _member(package):
    return {"package": package, "version": "1", "series": "noble"}


class TestInMemory(Contract):
    @pytest.fixture
    def api(self):
        return Scope(MemoryKube(), "default")

    @pytest.fixture
    def changes_since(self, api):
        async def read(since):
            return [(each.type, each.body) for each in api.kube.changes if version(each.body) > since]

        return read


class TestOnTheApiServer(Contract):
    @pytest.fixture
    async def api(self, namespace):
        async with Kube.connect() as kube:
            yield Scope(kube, namespace)

    @pytest.fixture
    def changes_since(self, api):
        async def read(since):
            changes = []
            async for change in api.watch(RUNS, resourceVersion=str(since)):
                changes.append(change)
                if change[0] == "DELETED":
                    break
            return changes

        return read
