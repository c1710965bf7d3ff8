"""`ppaflow lint`."""
