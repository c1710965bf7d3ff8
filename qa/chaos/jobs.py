"""Stands in for the Job and TTL controllers. A finished Job goes at once, so only the ledger can stop a second."""

import json
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from urllib3.exceptions import HTTPError

from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.kube import KubeError, Object
from qa.chaos.leaks import Leaks
from qa.chaos.pipeline import FIRST, SLOTS
from qa.chaos.site import LIMITED, Site
from qa.chaos.starts import Work, works_of

OUTAGE = (HTTPError, KubeError)


class Jobs:
    def __init__(self, site: Site, leaks: Leaks, has_two_leaders: Callable[[], bool]) -> None:
        self._site = site
        self._leaks = leaks
        self._has_two_leaders = has_two_leaders
        self.ended_at: dict[Work, float] = {}
        self.crowding: set[str] = set()
        self.most_at_once = 0
        """In one subscription that has a limit."""

    def look(self) -> None:
        jobs = self._site.stack.kube.list("jobs")
        for job in jobs:
            self._leaks.scan(f"Job {job['metadata']['name']}", json.dumps(job))
        started = [job for job in jobs if not job["spec"]["suspend"]]
        self._count([_work(job) for job in started if not job["status"].get("conditions")])
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(self._see_to, started))

    def _count(self, running: list[Work]) -> None:
        lanes = Counter(work[:3] for work in running)
        self.crowding.update(f"{'/'.join(lane)}: two versions at once" for lane, count in lanes.items() if count > 1)
        # A former leader that wakes may fill the slots that it had counted as free.
        for name in () if self._has_two_leaders() else LIMITED:
            count = sum(work.subscription == name for work in running)
            self.most_at_once = max(self.most_at_once, count)
            self.crowding.update([f"{name}: {count} Jobs in {SLOTS} slots"] if count > SLOTS else [])

    def _see_to(self, job: Object) -> None:
        kube, name, work = self._site.stack.kube, job["metadata"]["name"], _work(job)
        self._site.starts.add(work, job["metadata"]["uid"])
        is_endless = (work.stage, work.version) == ("nightly", FIRST)
        with suppress(*OUTAGE):
            if "ttlSecondsAfterFinished" in job["spec"]:
                kube.delete("jobs", name)
            elif not job["status"].get("conditions") and not is_endless:
                self.ended_at.setdefault(work, time.time())
                kube.patch("jobs", name, ended(work.stage != "fail"), subresource="status")


def _work(job: Object) -> Work:
    variables = {each["name"]: each for each in job["spec"]["template"]["spec"]["containers"][0]["env"]}
    (work,) = works_of(json.loads(variables["PPAFLOW_CONTEXT"]["value"]))
    return work
