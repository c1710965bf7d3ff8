"""A real Kubernetes on this machine: a control plane for anyone, and a node for root."""
