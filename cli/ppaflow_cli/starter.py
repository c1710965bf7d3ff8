"""`ppaflow init` and `ppaflow login`: the first two manifests."""

import asyncio
import json
import socket
import sys
import textwrap
import time
from contextlib import suppress
from datetime import timedelta

from ppaflow.errors import Problem, Retry, Stall
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.login import Login
from ppaflow.launchpad.reader import Reader
from ppaflow.names import MAX_NAME, slug
from ppaflow.settings import LaunchpadSettings, load_settings
from ppaflow.text import one_line
from ppaflow_cli import inputs, launchpad
from ppaflow_cli.output import span
from ppaflow_cli.running import Exit, Stop, complain

POLL_SECONDS = 1

SUBSCRIPTION = """\
# Check this file:          ppaflow lint FILE
# Try it on past uploads:   ppaflow preview FILE --since 14d
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
{metadata}
spec:
  archive: {archive}

  # Shadow only records what would run. Once `ppaflow audit` agrees with
  # Launchpad, change it to Notify (alerts only) or Live (everything).
  mode: Shadow

  # ppaflow polls Launchpad. If the PPA is yours, a webhook makes it react in
  # seconds. `ppaflow login` prints the Secret that this needs.
  # webhook: {{managed: true}}
  # credentialsSecretRef: {{name: launchpad, key: credentials}}

  # To follow only a part of the PPA:
  # match: {{packages: ["acme-*"], series: [noble]}}

  stages:
    # One alert for each version that fails, however many of its builds do.
    # It needs a Slack-compatible webhook:
    #   kubectl create secret generic chat --from-literal=url=https://...
    - name: alert
      when: BuildFailed
      per: Version
      notify:
        urlSecretRef: {{name: chat, key: url}}
        format: Slack

    # A Job for each version and series, once apt can install it:
    # - name: smoke
    #   when: Published
    #   job:
    #     spec:
    #       template:
    #         spec:
    #           containers:
    #             - name: test
    #               image: ubuntu:24.04
    #               command: [sh, -c, 'echo $PPAFLOW_PACKAGE $PPAFLOW_VERSION']
"""

SECRET = """\
apiVersion: v1
kind: Secret
{metadata}
stringData:
  credentials: |
{credentials}"""


def _metadata(name: str, namespace: str | None) -> str:
    # Quoted, because YAML reads `no` and `2024` as something else.
    text = f"metadata:\n  name: {json.dumps(inputs.name('--name', name))}"
    return f"{text}\n  namespace: {json.dumps(inputs.name('--namespace', namespace))}" if namespace else text


async def print_subscription(archive: Archive, name: str | None, namespace: str | None) -> Exit:
    name = name or slug(archive.owner if archive.name == "ppa" else archive.name, MAX_NAME)
    print(SUBSCRIPTION.format(metadata=_metadata(name, namespace), archive=archive), end="", flush=True)
    # The manifest is of use all the same: the PPA may be private, or yet to be made.
    try:
        async with launchpad.connect() as client, launchpad.within():
            await launchpad.check_archive(Reader(client, archive))
    except Retry as retry:
        complain(f"Could not check that {archive} exists. {retry.message}", "warning")
    except Problem as problem:
        complain(problem.message, "warning")
    return Exit.OK


async def print_credentials(name: str, namespace: str | None, patience: timedelta, as_secret: bool) -> Exit:
    metadata = _metadata(name, namespace)
    settings = load_settings(LaunchpadSettings)
    # launchpadlib's login takes no timeout.
    socket.setdefaulttimeout(settings.launchpad_timeout)
    login = Login(settings.launchpad_url)
    page = one_line(await asyncio.to_thread(login.begin), 1000)
    print(
        f"Open this page as the Launchpad user that ppaflow should act as:\n\n  {page}\n\n"
        'Choose "Change Non-Private Data", or "Change Anything" for private PPAs.\n'
        "Waiting for your decision...",
        file=sys.stderr,
    )
    deadline = time.monotonic() + patience.total_seconds()
    while time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        try:
            with suppress(Retry):
                if text := await asyncio.to_thread(login.credentials):
                    secret = SECRET.format(metadata=metadata, credentials=textwrap.indent(text, "    "))
                    print(secret if as_secret else text, end="")
                    return Exit.OK
        except Stall as declined:
            raise Stop(declined.message, Exit.FAILED) from None
    raise Stop(f"Nobody approved the request within {span(patience.total_seconds())}.", Exit.TIMED_OUT)
