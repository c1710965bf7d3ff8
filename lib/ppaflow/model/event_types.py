"""The kinds of webhook that Launchpad sends for an archive."""

SCHEMA_VERSION = "0.1"
SOURCE_UPLOAD = f"archive:source-package-upload:{SCHEMA_VERSION}"
BINARY_UPLOAD = f"archive:binary-package-upload:{SCHEMA_VERSION}"
BINARY_BUILD = f"archive:binary-build:{SCHEMA_VERSION}"
