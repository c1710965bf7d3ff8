"""`ppaflow operator`."""

from ppaflow_cli.options import MetricsPort


def operator(metrics_port: MetricsPort = 9090) -> None:
    """Check events against Launchpad and start each stage once."""
    from ppaflow_operator.manager.main import run

    run(metrics_port)
