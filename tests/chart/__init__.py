"""The chart, deploy/ and the workflow."""
