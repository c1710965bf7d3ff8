"""Short ways to ask what ppaflow has recorded."""

from ppaflow_sandbox.waiting import eventually


def phases(objects):
    return sorted(each["status"]["phase"] for each in objects)


def only(objects):
    assert len(objects) == 1, [each.get("status") for each in objects]
    return objects[0]


def run_of(subscription, phase=None, reason=None, timeout=60, **spec):
    """Waits for the one run with this spec to have that phase and reason."""

    def check():
        run = only(subscription.runs(**spec))
        assert phase in (None, run["status"]["phase"]) and reason in (None, run["status"]["reason"]), run["status"]
        return run

    return eventually(check, timeout)


def checked(subscription, *events):
    """Delivers the events, and returns their journal entries once the operator is done with them."""
    names = subscription.deliver(event for some in events for event in some)

    def check():
        stored = {each["metadata"]["name"]: each for each in subscription.events()}
        assert all(stored[name]["status"]["phase"] != "Received" for name in names)
        return [stored[name] for name in names]

    return eventually(check)


def swept(subscription, times=2):
    """Returns once a sweep that began after this call has finished, so that an absence means something."""
    seen = {subscription.get()["status"]["lastSweepTime"]}
    eventually(lambda: seen.add(subscription.get()["status"]["lastSweepTime"]) or len(seen) > times)


def started_jobs(subscription, stage=None):
    return [job for job in subscription.jobs(stage) if not job["spec"]["suspend"]]


def environment(job):
    return {each["name"]: each.get("value", "") for each in job["spec"]["template"]["spec"]["containers"][0]["env"]}
