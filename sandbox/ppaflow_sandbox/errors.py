"""The one error that the sandbox raises about itself."""


class SandboxError(Exception):
    """Part of the sandbox could not be fetched, started or reached. The message is written for the user."""
