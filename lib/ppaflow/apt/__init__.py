"""Whole apt indexes, and whether a change to a repository leaves its packages installable."""
