"""`ppaflow version`."""


def version() -> None:
    """Print ppaflow's version."""
    from importlib import metadata

    print(metadata.version("ppaflow"))
