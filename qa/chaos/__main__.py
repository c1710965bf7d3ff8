"""`python -m qa.chaos` prints a report, and exits 1 if anything that is required did not hold."""

import argparse
import shutil
import sys
from pathlib import Path
from random import randrange

from qa.chaos.report import report
from qa.chaos.run import Options, Run
from qa.chaos.site import open_site


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return number


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m qa.chaos", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seed", type=int, default=randrange(10**6), help="for the releases, the drops and the faults")
    parser.add_argument("--deliveries", type=positive, default=10_000, help="how many Launchpad makes")
    parser.add_argument("--faults", type=positive, default=50, help="how many kills and pauses")
    parser.add_argument("--timeout", type=positive, default=900, help="seconds after which what is unfinished fails")
    parser.add_argument("--logs", type=Path, default=Path("build/chaos"), help="where the processes' logs are kept")
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}", file=sys.stderr)
    arguments.logs.mkdir(parents=True, exist_ok=True)
    with open_site() as site:
        try:
            run = Run(site, Options(arguments.seed, arguments.deliveries, arguments.faults, arguments.timeout))
            run.play()
            violations = run.check()
            print("\n".join(report(run, violations)))
        finally:
            for log in site.plane.directory.glob("*.log"):
                shutil.copy(log, arguments.logs)
    return 1 if any(violations.values()) else 0


sys.exit(main())
