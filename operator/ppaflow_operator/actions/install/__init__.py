"""The `install` action."""
