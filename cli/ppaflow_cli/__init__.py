"""The `ppaflow` command."""
