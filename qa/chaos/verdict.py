"""What is required of the run."""

from collections.abc import Collection, Mapping

from qa.chaos.starts import Work

Violations = dict[str, list[str]]


def judge(
    *,
    acknowledged: Mapping[str, str],
    stored: Mapping[str, str],
    expected: Collection[Work],
    started: Mapping[Work, int],
    start_times: Mapping[Work, float],
    gates: Mapping[Work, float | None],
    leaks: Collection[str],
) -> Violations:
    """Deliveries are given as digests by ID. `gates` says when each opened, if it did."""
    early = (work for work, opened in gates.items() if opened is None or start_times[work] < opened)
    return {
        "Acknowledged deliveries missing": [name for name, body in acknowledged.items() if stored.get(name) != body],
        "Stages started twice": [str(work) for work, times in started.items() if times > 1],
        "Stages never started": [str(work) for work in expected if work not in started],
        "Stages started without cause": [str(work) for work in started if work not in expected],
        "Stages started before their gate opened": list(map(str, early)),
        "Secrets in a log, object or metric": list(leaks),
    }
