"""`ppaflow init`: a first subscription."""

import json

from ppaflow.errors import Problem, Retry
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.reader import Reader
from ppaflow.names import MAX_NAME, slug
from ppaflow_cli import inputs, launchpad
from ppaflow_cli.running import Exit, complain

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


def manifest_metadata(name: str, namespace: str | None) -> str:
    # Quoted, because YAML reads `no` and `2024` as something else.
    text = f"metadata:\n  name: {json.dumps(inputs.name('--name', name))}"
    return f"{text}\n  namespace: {json.dumps(inputs.name('--namespace', namespace))}" if namespace else text


async def print_subscription(archive: Archive, name: str | None, namespace: str | None) -> Exit:
    name = name or slug(archive.owner if archive.name == "ppa" else archive.name, MAX_NAME)
    print(SUBSCRIPTION.format(metadata=manifest_metadata(name, namespace), archive=archive), end="", flush=True)
    # The manifest is of use all the same: the PPA may be private, or yet to be made.
    try:
        async with launchpad.connect() as client, launchpad.within():
            await launchpad.check_archive(Reader(client, archive))
    except Retry as retry:
        complain(f"Could not check that {archive} exists. {retry.message}", "warning")
    except Problem as problem:
        complain(problem.message, "warning")
    return Exit.OK
