"""The installed executable. Other tests use a fork that has imported everything, which would hide a bad import."""

import os
import subprocess

import pytest

from cli.command import OWNER, PPAFLOW, finished, ppaflow, started


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("wait {ppa} hello=2.0 hello=1.0 -o json", 5),
        ("promote {ppa} hello --to-series=resolute --dry-run -o json", 0),
        ("rollback {ppa} hello=2.0 --dry-run -o json", 0),
        ("lint -", 1),
    ],
    ids=["wait", "promote", "rollback", "lint"],
)
def test_it_answers_as_a_fork_does(ppa, line, code):
    ppa.release("hello", "1.0")
    ppa.release("hello", "2.0")
    arguments = line.format(ppa=ppa.name).split()
    options = {"stdin": "apiVersion: ppaflow.dev/v1alpha1\nkind: Zoë\n", "PPAFLOW_CREDENTIALS": OWNER}
    real, fork = (ppaflow(*arguments, program=program, **options) for program in (PPAFLOW, None))
    assert (real.code, real.out) == (fork.code, fork.out) and real.code == code and real.out


def test_a_variable_that_python_reads_at_its_start_takes_effect():
    assert "ppaflow_cli.main" in ppaflow("version", PYTHONPROFILEIMPORTTIME="1").err


def test_a_fork_that_hangs_times_out_and_is_gone():
    with started("lint", "-") as lint:
        with pytest.raises(subprocess.TimeoutExpired):
            lint.wait(0)
        lint.kill()
        assert finished(lint, "x" * 1_000_000) == (-9, "", "")
    with pytest.raises(ProcessLookupError):
        os.kill(lint.pid, 0)
