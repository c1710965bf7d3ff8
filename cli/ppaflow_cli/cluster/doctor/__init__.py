"""`ppaflow doctor`."""
