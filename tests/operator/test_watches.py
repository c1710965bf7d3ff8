"""What the operator makes of a watch that is silent, or that shows several changes at once."""

from harness.records import checked, only, run_of, started_jobs
from harness.tripwire import Tripwire
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]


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
