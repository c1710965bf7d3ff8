"""What `make model` prints while it runs, and at its end. A worker's own output would be lost."""

from collections import Counter, defaultdict

import pytest

from model.search import LONG_EXAMPLES, SEED, in_words


class Progress:
    """Tests record a `line` to be shown at once, and a machine's `totals` to be added up."""

    def __init__(self, config):
        self._config = config
        self._counts, self._starts = defaultdict(Counter), defaultdict(Counter)

    def pytest_report_header(self):
        return f"make model SEED={SEED} EXAMPLES={LONG_EXAMPLES}"

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report):
        recorded = dict(report.user_properties) if report.when == "call" else {}
        if report.failed:
            self._print(
                "\n".join([f"FAILED {report.nodeid}", report.longreprtext, *report.capstdout.splitlines()[-1:]])
            )
        if "line" in recorded:
            self._print(recorded["line"])
        if "totals" in recorded:
            machine, counts, starts = recorded["totals"]
            self._counts[machine].update(counts)
            self._starts[machine].update(starts)

    def pytest_terminal_summary(self):
        for machine, counts in self._counts.items():
            self._print(f"{machine}: {in_words(counts)}. Started: {in_words(self._starts[machine])}.")

    def _print(self, text):
        self._config.get_terminal_writer().write(f"\n{text}\n", flush=True)
