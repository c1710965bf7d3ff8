"""The two long-running processes."""

from typing import Annotated

import typer

app = typer.Typer()

MetricsPort = Annotated[int, typer.Option(min=1, max=65535, help="Port for /metrics, /healthz and /readyz.")]


@app.command()
def receiver(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port for webhooks.")] = 8080,
    metrics_port: MetricsPort = 9090,
) -> None:
    """Verify webhooks and store them as PackageUploadEvents."""
    from ppaflow_receiver.main import run

    run(port, metrics_port)


@app.command()
def operator(metrics_port: MetricsPort = 9090) -> None:
    """Check events against Launchpad and start each stage once."""
    from ppaflow_operator.manager.main import run

    run(metrics_port)
