"""The web service under /devel/, as launchpadlib expects it."""
