"""What a person sees while an apt index is downloaded. It goes to stderr, in every output format."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.filesize import decimal
from rich.live import Live
from rich.text import Text

from ppaflow.launchpad.client import Client
from ppaflow_cli.output import Screen
from ppaflow_cli.progress.views import Log

SMALL = 100_000
"""In bytes. Such a download is over before anybody wonders."""


@contextmanager
def shown(client: Client) -> Iterator[None]:
    """A terminal gets one line that counts up, and a log a line for each quarter of a file."""
    screen = Screen(stderr=True)
    log, sizes = Log(screen), dict[str, tuple[int, int]]()
    live = Live(console=screen.console, transient=True, redirect_stdout=False, redirect_stderr=False)

    def show(name: str, done: int, total: int) -> None:
        if total < SMALL:
            return
        if not (screen.is_terminal and screen.console.is_interactive):
            log.say(f"Downloading {name}", f"{4 * done // total * 25}% of {decimal(total)}")
            return
        sizes[name] = done, total
        done, total = map(sum, zip(*sizes.values(), strict=True))
        live.update(Text(f"Downloading apt indexes: {decimal(done)} of {decimal(total)}"))
        live.start(refresh=True)

    client.indexes.progress = show
    try:
        yield
    finally:
        client.indexes.progress = None
        live.stop()
