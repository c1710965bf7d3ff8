"""A shell in which docs/install.md can be followed."""

from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.launch import run_in_foreground
from ppaflow_sandbox.workspace import Workspace
from qa.e2e.surroundings import Surroundings

if __name__ == "__main__":
    with Workspace() as workspace:
        surroundings = Surroundings(Cluster.inherited(), workspace)
        print(
            f"Launchpad is simulated at {surroundings.simulator.url}. Prometheus is at {surroundings.prometheus_url}."
        )
        print("Follow docs/install.md from step 3. The cluster ends with this shell.", flush=True)
        raise SystemExit(run_in_foreground(["bash"], surroundings.env))
