"""`ppaflow init`: a first subscription."""

from typing import Annotated

from typer import Option

from ppaflow.base.errors import Problem, Retry
from ppaflow_cli.options import ArchiveArgument, ManifestNamespace
from ppaflow_cli.running import Exit, command, complain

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


@command
async def init(
    ppa: ArchiveArgument,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the PPA's name.")] = None,
    namespace: ManifestNamespace = None,
) -> Exit:
    """Print a starter subscription, in Shadow mode."""
    from ppaflow.base.names import MAX_NAME, slug
    from ppaflow.launchpad.reader import Reader
    from ppaflow_cli import inputs, launchpad

    archive = inputs.archive(ppa)
    name = name or slug(archive.owner if archive.name == "ppa" else archive.name, MAX_NAME)
    metadata = inputs.manifest_metadata(name, namespace)
    print(SUBSCRIPTION.format(metadata=metadata, archive=archive), end="", flush=True)
    # The manifest is of use all the same: the PPA may be private, or yet to be made.
    try:
        async with launchpad.connect() as client, launchpad.within():
            await launchpad.check_archive(Reader(client, archive))
    except Retry as retry:
        complain(f"Could not check that {archive} exists. {retry.message}", "warning")
    except Problem as problem:
        complain(problem.message, "warning")
    return Exit.OK
