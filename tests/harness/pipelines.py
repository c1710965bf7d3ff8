"""What people do around a pipeline."""

from harness.owner import credentials_file, shows
from harness.records import run_of
from ppaflow_sandbox.subscription import API_VERSION
from ppaflow_sandbox.waiting import eventually

CREDENTIALS = credentials_file("a-token")


def subscribe_as_owner(stack, name, stages, **spec):
    stack.create_secret(f"{name}-launchpad", credentials=CREDENTIALS)
    return stack.subscribe(
        name, stages, credentialsSecretRef={"name": f"{name}-launchpad", "key": "credentials"}, **spec
    )


def decide(subscription, run, approved=True):
    approval = {"by": "tester", "approved": approved}
    subscription.kube.patch("stageruns", run["metadata"]["name"], {"spec": {"approval": approval}})


def ask_for(subscription, **key):
    """Creates a rerun or a backfill with the fewest fields that a person can give, and returns its name."""
    spec = {**key, "subscription": subscription.name, "requestedBy": "tester"}
    metadata = {"generateName": "asked-", "labels": {"ppaflow.dev/subscription": subscription.name}}
    run = {"apiVersion": API_VERSION, "kind": "StageRun", "metadata": metadata, "spec": spec}
    return subscription.kube.create(run)["metadata"]["name"]


def named_run(subscription, name, phase, reason=None):
    def check():
        run = subscription.kube.get("stageruns", name)
        assert run["status"]["phase"] == phase and reason in (None, run["status"]["reason"]), run["status"]
        return run

    return eventually(check)


def publishing(subscription, archives, phase="Succeeded", reason=None, **spec):
    """Runs the publisher of these archives until the run has that phase."""

    def check():
        for archive in archives:
            archive.publish()
        try:
            return run_of(subscription, phase, reason, timeout=0, **spec)
        except TimeoutError as error:
            raise AssertionError(str(error)) from None

    return eventually(check)


def requests(archive, operation):
    return archive.stats()["operations"].get(operation, 0)


def not_ready(subscription, reason):
    """Waits for Ready to be False for that reason, and returns its message."""
    return shows(subscription, "Ready", "False", reason)


def kubernetes_events(subscription, run):
    events = subscription.kube.list("events", fields=f"involvedObject.uid={run['metadata']['uid']}")
    return {(event["type"], event["reason"]) for event in events}
