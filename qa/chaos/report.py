"""The result, as Markdown."""

import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from qa.chaos.pipeline import SLOTS
from qa.chaos.run import LAUNCHPAD_ERROR_RATE, Run
from qa.chaos.verdict import Violations

MOST_SHOWN = 10


def report(run: Run, violations: Violations) -> Iterator[str]:
    traffic, faults = run.traffic, run.faults
    load = ", ".join(f"{each:.1f}" for each in os.getloadavg())
    yield f"# Chaos run: {'FAILED' if any(violations.values()) else 'passed'}\n"
    yield f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, seed {run.options.seed}, {os.cpu_count()} cores, load {load}\n"
    answers = ", ".join(f"{code}: {count:,}" for code, count in sorted(traffic.answers.items()))
    requests = run.site.stack.simulator.stats()["api_requests"]
    stages = Counter(work.stage for work in run.started())
    rows = {
        "Time": f"{run.seconds:.0f} s, the first {run.seconds_of_faults:.0f} under faults",
        "Deliveries": f"{traffic.made:,} made, {traffic.dropped:,} dropped, the rest sent twice and shuffled",
        "The receiver's answers": answers,
        "Deliveries acknowledged": f"{len(traffic.acknowledged):,}",
        "Launchpad API requests": f"{requests:,}, each failing with probability {LAUNCHPAD_ERROR_RATE}",
        "Faults": f"{faults.done.total()} of {run.options.faults}; {faults.amid_starts} came as stages were starting",
        **{f"- {kind}": str(count) for kind, count in sorted(faults.done.items())},
        "Processes that ended by themselves": str(len(faults.exits)),
        "Stages": f"{len(run.started()):,} started, {len(traffic.expected):,} due",
        "- by stage": ", ".join(f"{stage}: {count:,}" for stage, count in sorted(stages.items())),
        "Most Jobs at once under a limit": f"{run.jobs.most_at_once} of {SLOTS}",
        "Searched for secrets": f"{run.leaks.scanned / 1e6:.0f} MB",
    }
    yield "| What | Measured |\n|---|---|"
    yield from (f"| {what} | {measured} |" for what, measured in rows.items())
    yield "\n| Must be none | Found |\n|---|---|"
    yield from (f"| {what} | {len(cases)} |" for what, cases in violations.items())
    for what, cases in (violations | {"Processes that ended by themselves": faults.exits}).items():
        if cases:
            yield f"\n{what}:"
            yield from (f"- {case}" for case in sorted(cases)[:MOST_SHOWN])
    for work, lines in run.traces.items():
        yield f"\n{work} never started:"
        yield from (f"- {line}" for line in lines)
