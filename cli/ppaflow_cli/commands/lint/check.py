"""Finds the files to check, and prints what is wrong with them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ppaflow.base.errors import Retry
from ppaflow.model.series import SeriesTable
from ppaflow_cli.linting import subscriptions
from ppaflow_cli.linting.report import Report
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, print_json
from ppaflow_cli.running import Exit, complain

SUFFIXES = (".yaml", ".yml", ".json")


async def lint(arguments: Sequence[str], offline: bool, output: Format) -> Exit:
    report = Report()
    for file in dict.fromkeys(_files(arguments)):
        report.read(file)
    if not report.subscriptions and not report.findings:
        complain("Found no PPASubscription to check.", "warning")
    asks = not offline and any(subscriptions.names_series(spec) for _, spec in report.specs)
    report.check_meaning(await _series() if asks else SeriesTable())
    if output is Format.JSON:
        findings = [each._asdict() for each in report.findings]
        print_json({"files": report.files, "subscriptions": report.subscriptions, "findings": findings})
    else:
        screen = Screen()
        for finding in report.findings:
            screen.line(str(finding), hang=4)
        checked = f"{count(report.subscriptions, 'subscription')} in {count(report.files, 'file')}"
        screen.line(f"{checked}: {count(len(report.errors), 'error') if report.errors else 'no errors'}.")
    return Exit.FAILED if report.errors else Exit.OK


def _files(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if os.path.isdir(argument):
            found = (each for each in Path(argument).rglob("*") if each.suffix.lower() in SUFFIXES and each.is_file())
            shown = (each for each in found if not any(p.startswith(".") for p in each.relative_to(argument).parts))
            yield from map(str, sorted(shown))
        else:
            yield argument


async def _series() -> SeriesTable:
    from ppaflow_cli import launchpad

    try:
        return await launchpad.series()
    except Retry as retry:
        complain(f"Series were not checked. {retry.message}", "warning")
        return SeriesTable()
