"""A Launchpad simulator, a local Kubernetes cluster and the demo."""
