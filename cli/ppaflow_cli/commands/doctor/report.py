"""Every link from the CRDs to the last delivery, in order."""

from collections import Counter
from collections.abc import AsyncIterator
from datetime import timedelta

from ppaflow.base.errors import Problem, Retry
from ppaflow.kube import Unreachable
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.session import Token
from ppaflow_cli import launchpad
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.access import Cluster, Followed
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.commands.doctor import cluster_checks, launchpad_checks
from ppaflow_cli.commands.doctor.cluster_checks import Check
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, print_json
from ppaflow_cli.running import Exit


async def doctor(where: Where, home: str, token: Token, ping: timedelta | None, output: Format) -> Exit:
    screen = Screen()
    done: list[tuple[str | None, Check]] = []
    async with access.connect(where) as cluster, launchpad.connect() as client:
        async for subject, check in _walk(cluster, client, home, token, ping):
            if output is Format.TEXT:
                if done and subject != done[-1][0]:
                    screen.line()
                    screen.line(subject or "", style="bold")
                screen.table([[check.result, check.name, check.message]], widths=[4, 10])
            done.append((subject, check))
    results = Counter(check.result for _, check in done)
    if output is Format.JSON:
        rows = [{"subscription": subject, **c._asdict(), "result": c.result.lower()} for subject, c in done]
        print_json({"healthy": not results["FAIL"], "checks": rows})
    else:
        screen.line()
        screen.line(
            f"{count(results['FAIL'], 'fault')}, {count(results['warn'], 'warning')}, {results['skip']} skipped."
        )
    return Exit.FAILED if results["FAIL"] else Exit.OK


async def _walk(
    cluster: Cluster, client: Client, home: str, token: Token, ping: timedelta | None
) -> AsyncIterator[tuple[str | None, Check]]:
    installed = await cluster_checks.crds(cluster.kube)
    yield None, installed
    if installed.result == "FAIL":
        return
    yield None, await cluster_checks.operator(cluster.kube, home)
    subscriptions = await cluster.subscriptions()
    for name, cause in cluster.unreadable.items():
        yield name, Check("Ready", "FAIL", cause)
    if not subscriptions and not cluster.unreadable:
        yield None, Check("Ready", "warn", await cluster.none_found())
    for followed in subscriptions:
        async for check in _walk_subscription(followed, client, home, token, ping):
            yield str(followed), check


async def _walk_subscription(
    followed: Followed, client: Client, home: str, token: Token, ping: timedelta | None
) -> AsyncIterator[Check]:
    for check in (*cluster_checks.subscription(followed), *await cluster_checks.secrets(followed)):
        yield check
    yield await cluster_checks.route(followed, home)
    try:
        async for check in launchpad_checks.archive_checks(followed, await followed.reader(client, token), ping):
            yield check
    except Unreachable:
        raise
    except Retry as retry:
        yield Check("Launchpad", "FAIL", f"{retry.message} Check this machine's network and PPAFLOW_LAUNCHPAD_URL.")
    except Problem as problem:
        yield Check("Launchpad", "FAIL", problem.message)
    if followed.spec.webhook:
        yield await cluster_checks.journal(followed)
    if any(stage.promote for stage in followed.spec.stages):
        yield await cluster_checks.promotions(followed)
