"""Commands for trying ppaflow on one machine."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from ppaflow.base.errors import Stall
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
    except (SandboxError, Stall, OSError) as error:
        raise SystemExit(str(error)) from None


@app.command()
def demo(
    ppa: Annotated[str | None, typer.Option(help="Follow this real PPA instead, in Shadow mode, until Ctrl-C.")] = None,
    interval: Annotated[int, typer.Option(min=1, max=3600, help="With --ppa: seconds between sweeps.")] = 60,
    keep: Annotated[bool, typer.Option("--keep", help="Stay up until Ctrl-C, with the board.")] = False,
    node: Node = None,
) -> None:
    """Watch a release be tested, held for a dependency, approved and promoted, by the real receiver and operator."""
    with _plain_errors():
        from ppaflow.base.settings import LaunchpadSettings, load_settings
        from ppaflow.model.archive import Archive
        from ppaflow_sandbox.cluster.launch import run_with_cluster
        from ppaflow_sandbox.demo.follow import follow

        if ppa is None:
            print("Starting a local Kubernetes cluster", flush=True)
            tour = [sys.executable, "-P", "-m", "ppaflow_sandbox.demo.tour", *(["--keep"] if keep else [])]
            raise typer.Exit(run_with_cluster(tour, node=node))
        try:
            archive = Archive.parse(ppa)
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint="--ppa") from None
        follow(archive, load_settings(LaunchpadSettings), interval)


@app.command()
def launchpad(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port to listen on.")] = 8081,
    host: Annotated[str, typer.Option(help="Address to listen on. Whoever reaches it controls it.")] = "127.0.0.1",
) -> None:
    """Run the Launchpad simulator."""
    with _plain_errors():
        from ppaflow_sandbox.launchpad.server import run

        run(host, port)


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
