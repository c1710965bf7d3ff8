"""`kill -9` of the operator at every write of one upload's life."""

from harness.records import environment, only, run_of, started_jobs
from harness.tripwire import Tripwire
from ppaflow_sandbox.subscription import job_stage

LIFE = {"run", "Job", "UID", "unsuspend", "release", "event", "outcome", "TTL"}


def meaning(write):
    match write.plural, write.method:
        case "stageruns", "POST":
            return "run"
        case "stageruns", _ if "job" in write.body["status"]:
            return "UID"
        case "stageruns", _ if "finishedAt" in write.body["status"]:
            return "outcome"
        case "stageruns", _:
            # A failed run is labelled done in a write of its own.
            return "done" if write.body["metadata"]["labels"]["ppaflow.dev/done"] else "progress"
        case "jobs", "POST":
            return "Job"
        case "jobs", _:
            return "unsuspend" if "suspend" in write.body["spec"] else "TTL"
    return "release" if write.plural == "packagereleases" else "event"


def test_a_crash_at_any_write_leaves_exactly_one_started_job(new_stack, cluster, eventually):
    stack = new_stack(start=False)
    stage = job_stage("note", "SourceAccepted")
    if not cluster.has_node:
        stage["job"]["spec"]["activeDeadlineSeconds"] = 1
    with Tripwire(stack) as wire:
        sub = stack.start().subscribe("crashes", [stage])

        def lives_to_the_end(package):
            run = run_of(sub, "Succeeded" if cluster.has_node else "Failed", package=package)
            eventually(lambda: "ttlSecondsAfterFinished" in stack.kube.get("jobs", run["metadata"]["name"])["spec"])
            eventually(lambda: only(sub.events(packageName=package))["status"]["phase"] == "Processed")
            eventually(lambda: "ppaflow.dev/done" in only(sub.runs(package=package))["metadata"]["labels"])
            assert len(sub.releases(package=package)) == 1
            return run["status"]["job"]["uid"]

        sub.deliver(sub.ppa.upload("unharmed", "1.0"))
        recorded = {"unharmed": lives_to_the_end("unharmed")}
        # Only a slow Pod makes for a note on its progress, so no later life is sure to have one.
        life = [each for each in map(meaning, wire.writes) if each != "progress"]
        assert sorted(life) == sorted(LIFE if cluster.has_node else [*LIFE, "done"])
        for number, fatal in enumerate(life, 1):
            package = f"write{number}"
            with wire.killing(lambda write, fatal=fatal: meaning(write) == fatal):
                sub.deliver(sub.ppa.upload(package, "1.0"))
            wire.revive()
            recorded[package] = lives_to_the_end(package)

        started = [(environment(job)["PPAFLOW_PACKAGE"], uid) for uid, job in wire.started.items()]
        assert sorted(started) == sorted(recorded.items())
        assert len(sub.jobs()) == len(sub.runs()) == len(life) + 1


def test_a_job_left_by_a_crash_is_not_started_once_its_stage_has_been_edited(new_stack, eventually):
    stack = new_stack(start=False)
    with Tripwire(stack) as wire:
        sub = stack.start().subscribe("edited", [job_stage("note", "SourceAccepted", "echo old")])
        with wire.killing(lambda write: meaning(write) == "Job"):
            sub.deliver(sub.ppa.upload("hello", "1.0"))
        assert only(sub.jobs())["spec"]["suspend"]
        sub.edit(stages=[job_stage("note", "SourceAccepted", "echo new")])
        wire.revive()
        job = only(eventually(lambda: started_jobs(sub)))
        assert job["spec"]["template"]["spec"]["containers"][0]["command"][-1] == "echo new"
        assert run_of(sub)["status"]["job"]["uid"] == job["metadata"]["uid"]
