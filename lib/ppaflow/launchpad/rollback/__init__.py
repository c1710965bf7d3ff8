"""Rollback: delete exact versions from a PPA, and copy the ones before them back with their binaries."""
