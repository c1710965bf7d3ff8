"""Promotion: copy exact versions with their binaries, and follow each copy until it is published."""
