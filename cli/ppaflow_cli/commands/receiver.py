"""`ppaflow receiver`."""

from typing import Annotated

import typer

from ppaflow_cli.options import MetricsPort


def receiver(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port for webhooks.")] = 8080,
    metrics_port: MetricsPort = 9090,
) -> None:
    """Verify webhooks and store them as PackageUploadEvents."""
    from ppaflow_receiver.main import run

    run(port, metrics_port)
