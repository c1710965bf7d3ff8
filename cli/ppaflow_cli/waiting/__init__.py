"""`ppaflow wait`."""
