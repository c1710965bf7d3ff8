"""What the operator makes of a watch that is silent, that fails, or that shows several changes at once."""

import json

from harness.records import checked, only, run_of, started_jobs
from harness.tripwire import Tripwire
from kube.parts import like, plugin, write_kubeconfig
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]
YEAR_ZERO = "0000-01-01T00:00:00Z"


def test_a_delivery_is_found_although_its_watch_is_silent(new_stack):
    stack = new_stack(start=False)
    with Tripwire(stack) as wire:
        wire.silenced = "packageuploadevents"
        sub = stack.start().subscribe("silent", ACCEPTED)
        for package in ("first", "second"):
            assert only(checked(sub, sub.ppa.upload(package, "1")))["status"]["phase"] == "Processed"
        assert len(started_jobs(sub)) == 2


def test_a_job_that_is_deleted_the_moment_it_ends_keeps_its_outcome(new_stack):
    with ControlPlane(controllers=False) as plane:
        stack = new_stack(cluster=plane)
        sub = stack.subscribe("hasty", ACCEPTED)
        checked(sub, sub.ppa.upload("hello", "1"))
        job = only(started_jobs(sub))["metadata"]
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        times = dict.fromkeys(("startTime", "completionTime"), job["creationTimestamp"])
        stack.operator.pause()
        stack.kube.patch("jobs", job["name"], {"status": {"conditions": conditions, **times}}, subresource="status")
        stack.kube.delete("jobs", job["name"])
        assert sub.jobs() == []
        stack.operator.resume()
        run_of(sub, "Succeeded", "JobComplete")


def test_watches_log_in_again_when_their_token_is_refused(new_stack, tmp_path):
    with ControlPlane(controllers=False) as plane:
        stack = new_stack(cluster=plane, start=False)
        cluster, user = like(stack.kube)
        config = write_kubeconfig(tmp_path / "config", cluster, plugin(tmp_path, {"token": "brief"}, user))
        tokens = plane.directory / "tokens.csv"
        lasting = tokens.read_text()
        tokens.write_text(f"{lasting.strip()}\nbrief,brief,brief,system:masters\n")
        plane.apiserver.restart()
        stack.operator.env = {**stack.operator.env, "KUBECONFIG": config}
        stack.start().subscribe("before", ACCEPTED)
        tokens.write_text(lasting)
        plane.apiserver.restart()
        # Only a watch tells the operator of a subscription.
        stack.subscribe("after", ACCEPTED)
        assert "The watches ended" not in stack.operator.log()


def test_operators_work_again_after_a_kind_was_gone_for_a_while(new_stack, eventually):
    """The leader's watch fails, and the standby's last check of the CRDs is out of date when it takes over."""
    with ControlPlane(controllers=False) as plane:
        stack = new_stack(cluster=plane)
        sub = stack.subscribe("before", ACCEPTED)
        standby = stack.new_operator("standby").start()
        standby.pause()
        crd = json.loads(plane.kube.kubectl("get", "crd", "stageruns.ppaflow.dev", "-o", "json"))
        plane.kube.kubectl("delete", "crd", "stageruns.ppaflow.dev")
        eventually(lambda: "The watches ended" in stack.operator.log())
        standby.resume()
        eventually(lambda: "does not list stageruns" in standby.log())
        plane.kube.create(crd | {"metadata": {"name": "stageruns.ppaflow.dev"}})
        stack.subscribe("after", ACCEPTED)
        checked(sub, sub.ppa.upload("hello", "1"))
        assert len(started_jobs(sub)) == 1
        assert (stack.operator.stop(), standby.stop()) == (0, 0)


def test_a_status_that_cannot_be_read_is_worked_out_again(new_stack, eventually):
    stack = new_stack()
    sub = stack.subscribe("restored", ACCEPTED, sweepInterval="1s")
    stack.operator.stop()
    stack.kube.patch("ppasubscriptions", sub.name, {"status": {"lastSweepTime": YEAR_ZERO}}, subresource="status")
    stack.operator.start()
    checked(sub, sub.ppa.upload("hello", "1"))
    assert len(started_jobs(sub)) == 1
    eventually(lambda: stack.kube.get("ppasubscriptions", sub.name)["status"]["lastSweepTime"] != YEAR_ZERO)


def test_a_start_reads_no_journal_through_etcd(new_stack):
    """With 50,000 events that takes 20 s, in which the watch shows nothing."""

    def events_read():
        lines = stack.kube.kubectl("get", "--raw", "/metrics").splitlines()
        counts = [line for line in lines if line.startswith("apiserver_storage_list_fetched_objects_total")]
        assert counts
        return sum(float(line.split()[-1]) for line in counts if "packageuploadevents" in line)

    with ControlPlane(controllers=False) as plane:
        stack = new_stack(cluster=plane)
        sub = stack.subscribe("restarted", ACCEPTED)
        checked(sub, sub.ppa.upload("first", "1"))
        stack.operator.stop()
        before = events_read()
        stack.operator.start()
        # The operator's second look lists from the cache too, so only a new subscription shows that kopf has listed.
        stack.subscribe("another", ACCEPTED)
        assert events_read() == before
