"""kubectl's flags, declared once for all the commands that take them."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from ppaflow_cli.running import Work, command

_FLAGS = {
    "namespace": Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="Default: the context's.")],
    "everywhere": Annotated[bool, Option("--all-namespaces", "-A", help="Look in every namespace.")],
    "context": Annotated[str | None, Option(metavar="NAME", help="The kubeconfig context to use.")],
    "kubeconfig": Annotated[str | None, Option(metavar="FILE", help="Default: KUBECONFIG, or ~/.kube/config.")],
}

SubscriptionArgument = Annotated[str | None, Argument(metavar="SUBSCRIPTION", help="Default: all in the namespace.")]
RunArgument = Annotated[str, Argument(metavar="RUN|PACKAGE[=VERSION]", help="A StageRun's name, or what it is for.")]
Subscription = Annotated[str | None, Option(metavar="NAME", help="Only this subscription.")]
Stage = Annotated[str | None, Option(metavar="NAME", help="Only this stage.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")]


class Where(NamedTuple):
    namespace: str | None = None
    everywhere: bool = False
    context: str | None = None
    kubeconfig: str | None = None
    subscription: str | None = None


def cluster_command(subscription: object, *, writes: bool) -> Callable[[Callable[..., Work]], Callable[..., None]]:
    """Puts the flags in the place of a command's first parameter, a Where. One that writes takes no -A.

    `subscription` is the argument or option by which this command takes one.
    """
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=flag, default=Where._field_defaults[name])
        for name, flag in {"subscription": subscription, **_FLAGS}.items()
        if not (writes and name == "everywhere")
    ]

    def decorate(prepare: Callable[..., Work]) -> Callable[..., None]:
        @wraps(prepare)
        def with_flags(**arguments: Any) -> Work:
            return prepare(Where(**{flag.name: arguments.pop(flag.name) for flag in flags}), **arguments)

        _, *own = inspect.signature(prepare).parameters.values()
        with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        return command(with_flags)

    return decorate


def flags_last(arguments: list[str]) -> list[str]:
    """kubectl takes `-n release status` as well as `status -n release`."""
    count = 0
    while count < len(arguments):
        if arguments[count] in ("-n", "--namespace", "--context", "--kubeconfig"):
            count += 2
        elif re.fullmatch(r"-A|--all-namespaces|-n.+|--(namespace|context|kubeconfig)=.*", arguments[count]):
            count += 1
        else:
            return [arguments[count], *arguments[:count], *arguments[count + 1 :]]
    return arguments
