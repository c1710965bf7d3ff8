"""What the operator keeps in Kubernetes: releases, runs and each subscription's state."""
