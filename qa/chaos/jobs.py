"""Stands in for the Job and TTL controllers. A finished Job goes at once, so only the ledger can stop a second."""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from urllib3.exceptions import HTTPError

from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.kube import Kube, KubeError, Object
from qa.chaos.leaks import Leaks
from qa.chaos.starts import Starts

OUTAGE = (HTTPError, KubeError)


class Jobs:
    def __init__(self, kube: Kube, leaks: Leaks) -> None:
        self._kube = kube
        self._leaks = leaks
        self.starts = Starts()

    @contextmanager
    def running(self) -> Iterator[Future[None]]:
        stop = threading.Event()
        with ThreadPoolExecutor(5) as pool:

            def keep_looking() -> None:
                while not stop.wait(0.5):
                    with suppress(*OUTAGE):
                        list(pool.map(self._see_to, self._kube.list("jobs")))

            looking = pool.submit(keep_looking)
            try:
                yield looking
            finally:
                stop.set()
                looking.result()

    def _see_to(self, job: Object) -> None:
        meta, spec = job["metadata"], job["spec"]
        self._leaks.scan(f"Job {meta['name']}", json.dumps(job))
        if spec["suspend"]:
            return
        variables = {each["name"]: each for each in spec["template"]["spec"]["containers"][0]["env"]}
        self.starts.add(json.loads(variables["PPAFLOW_CONTEXT"]["value"]), meta["uid"])
        with suppress(*OUTAGE):
            if "ttlSecondsAfterFinished" in spec:
                self._kube.delete("jobs", meta["name"])
            elif not job["status"].get("conditions"):
                self._kube.patch("jobs", meta["name"], ended(), subresource="status")
