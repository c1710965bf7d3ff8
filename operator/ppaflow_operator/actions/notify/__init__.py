"""The `notify` action."""
