import re
from pathlib import Path

import pytest

from ppaflow.api import crds
from ppaflow.api.run import RunKey
from ppaflow_sandbox.kube import KubeError

EVENT = {
    "subscription": "nightly",
    "deliveryID": "1",
    "eventType": "archive:binary-build:0.1",
    "schemaVersion": "0.1",
    "receivedAt": "2026-01-01T00:00:00Z",
    "bodyDigest": "sha256:00",
    "event": "build",
    "status": "FULLYBUILT",
}
RELEASE = {"subscription": "nightly", "archive": "ppa:a/b", "package": "hello", "version": "1.0", "series": "noble"}
RELEASE_STATUS = {"phase": "Building", "source": {"id": 1, "status": "Pending", "createdAt": "2026-01-01T00:00:00Z"}}
RUN = {"subscription": "nightly", "stage": "smoke"}
each_crd = pytest.mark.parametrize("crd", crds.manifests(), ids=lambda crd: crd["spec"]["names"]["kind"])


def create(kube, kind, spec, name="one", **rest):
    return kube.create(
        {"apiVersion": "ppaflow.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec, **rest}
    )


def fields(schema, path=""):
    for name, child in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}.{name}", child
        yield from fields(child, f"{path}.{name}")


def schema_of(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def test_the_files_match_the_models(tmp_path):
    crds.write(tmp_path)
    shipped = Path(__file__).parents[2] / "deploy/crds"
    assert {p.name: p.read_text() for p in shipped.iterdir()} == {p.name: p.read_text() for p in tmp_path.iterdir()}


@each_crd
def test_every_field_is_explained(crd):
    unexplained = [path for path, field in fields(schema_of(crd)) if not field.get("description")]
    assert unexplained == [".apiVersion", ".kind", ".metadata"]
    assert schema_of(crd)["description"]


@each_crd
def test_every_column_shows_a_field(crd):
    known = {path for path, _ in fields(schema_of(crd))} | {".metadata.creationTimestamp"}
    columns = crd["spec"]["versions"][0]["additionalPrinterColumns"]
    assert {re.sub(r"\[.*\]", "", column["jsonPath"]) for column in columns} <= known


def test_the_journal_reads_at_a_glance(kube):
    status = {"phase": "Processed", "package": "hello", "version": "1:1.0~rc1", "observed": "Built"}
    create(kube, "PackageUploadEvent", EVENT, status=status)
    table = kube.kubectl("get", "pue", "--field-selector=status.version=1:1.0~rc1")
    heading, row = (line.split() for line in table.splitlines())
    assert heading == ["NAME", "EVENT", "PACKAGE", "VERSION", "REPORTED", "LAUNCHPAD", "PHASE", "AGE"]
    assert row[:-1] == ["one", "build", "hello", "1:1.0~rc1", "FULLYBUILT", "Built", "Processed"]


def test_the_category_has_all_but_the_journal(kube):
    create(kube, "PackageUploadEvent", EVENT)
    create(kube, "PPASubscription", {"archive": "ppa:a/b"})
    create(kube, "StageRun", RUN)
    listed = kube.kubectl("get", "ppaflow", "-o", "name").split()
    assert sorted(listed) == ["ppasubscription.ppaflow.dev/one", "stagerun.ppaflow.dev/one"]


@pytest.mark.parametrize("change", [{"status": "CANCELLED"}, {"status": None}, {"packageName": "hello"}], ids=str)
def test_a_delivery_is_fixed_but_its_status_is_not(kube, change):
    create(kube, "PackageUploadEvent", EVENT)
    with pytest.raises(KubeError, match="a delivery cannot be changed"):
        kube.patch("pue", "one", {"spec": change})
    done = {"metadata": {"labels": {"ppaflow.dev/done": "true"}}, "status": {"phase": "Ignored"}}
    assert kube.patch("pue", "one", done)["status"]["phase"] == "Ignored"


def test_a_release_is_fixed(kube):
    create(kube, "PackageRelease", RELEASE, status=RELEASE_STATUS)
    with pytest.raises(KubeError, match="identity cannot be changed"):
        kube.patch("prel", "one", {"spec": {"version": "2.0"}})


def test_only_what_people_decide_of_a_run_can_change(kube):
    optional = dict.fromkeys(["archive", "requestedBy", *RunKey._fields[1:]], "a") | {"trigger": "Built"}
    optional["members"] = [member := dict.fromkeys(["package", "version", "series"], "a")]
    create(kube, "StageRun", RUN, "bare")
    create(kube, "StageRun", RUN | optional, "full")
    changes = [
        *(("bare", {field: value}) for field, value in optional.items()),
        *(("full", {field: None}) for field in optional),
        *(
            ("full", {field: "Published" if field == "trigger" else "b"})
            for field in RUN | optional
            if field != "members"
        ),
    ]
    with pytest.raises(KubeError, match="members cannot be changed"):
        kube.patch("srun", "full", {"spec": {"members": [member | {"version": "b"}]}})
    for name, change in changes:
        with pytest.raises(KubeError, match=r"only approval, waivers and cancellation can be changed"):
            kube.patch("srun", name, {"spec": change})
    approval = {"by": "admin", "approved": True}
    assert kube.patch("srun", "full", {"spec": {"approval": approval}})["spec"]["approval"] == approval


@each_crd
def test_nothing_in_a_list_has_a_default(crd):
    lists = [(path, field) for path, field in fields(schema_of(crd)) if "items" in field]
    assert [path for top, each in lists for path, field in fields(each, top) if "default" in field] == []


def test_a_default_in_a_list_is_described():
    found = dict(fields(schema_of(crds.manifests()[0])))
    assert found[".spec.stages.promote.timeout"]["description"].endswith("Default: 3h.")
