"""The `job` action."""
