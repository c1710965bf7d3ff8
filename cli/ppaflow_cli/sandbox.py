"""Commands for trying ppaflow on one machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from ppaflow_sandbox.errors import SandboxError

app = typer.Typer(no_args_is_help=True, help="Try ppaflow on this machine, with no Launchpad and no cluster.")

Node = Annotated[
    bool | None,
    typer.Option(
        "--node/--no-node",
        envvar="PPAFLOW_SANDBOX_NODE",
        show_default="a node if this machine can have one",
        help="Insist on a node, which runs Pods and needs root, or do without one.",
    ),
]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error}. Install ppaflow with its `sandbox` extra.") from None
    except (SandboxError, OSError) as error:
        raise SystemExit(str(error)) from None


@app.command()
def launchpad(port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 8081) -> None:
    """Run the Launchpad simulator."""
    with _plain_errors():
        from ppaflow_sandbox.launchpad.server import run

        run(port)


@app.command(context_settings={"allow_interspersed_args": False})
def cluster(
    command: Annotated[list[str], typer.Argument(help="What to run, such as `bash` or `kubectl get nodes`.")],
    node: Node = None,
    crds: Annotated[bool, typer.Option(help="Install ppaflow's CRDs.")] = True,
) -> None:
    """Run a command with KUBECONFIG set to a real, throwaway Kubernetes cluster."""
    with _plain_errors():
        from ppaflow_sandbox.cluster.launch import run_with_cluster

        raise typer.Exit(run_with_cluster(command, node=node, crds=crds))


@app.command()
def tool(name: Annotated[str, typer.Argument(help="Such as kubectl, helm, kustomize or actionlint.")]) -> None:
    """Print a program's path, after fetching it from conda-forge if need be."""
    with _plain_errors():
        from ppaflow_sandbox.tools import program

        print(program(name))
