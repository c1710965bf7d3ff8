"""The checks of `make test-live`, against the simulator."""

from launchpad.world import HELLO
from live.checks import count_failures


async def test_the_live_checks_pass_and_notice_a_broken_index(lp, capsys):
    await lp.release(HELLO._replace(version="0.9"))
    for package in ("hello", "other", "third"):
        await lp.release(HELLO._replace(package=package))
    await lp.control("archive", index_fault="truncated")
    assert await count_failures(lp.reader()) == 1
    assert "FAILED  published releases are in the apt index" in capsys.readouterr().out
    await lp.control("archive", index_fault=None)
    assert await count_failures(lp.reader()) == 0
