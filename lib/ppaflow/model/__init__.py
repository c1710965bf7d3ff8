"""Launchpad's vocabulary: archives, event types, versions, series and states."""
