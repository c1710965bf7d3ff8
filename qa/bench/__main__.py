"""`python -m qa.bench [NAME...]` prints a Markdown table."""

import argparse
import os
import random

import uvloop

from qa.bench import bursts, ceiling, deciding, latency, preview, promotion, requests, scale, soak, tenfold

USUAL = (
    ceiling.ceiling,
    bursts.uploads,
    bursts.builds,
    bursts.pipeline,
    bursts.uploads_with_pods,
    latency.lone,
    latency.receiver,
    latency.receiver_latency,
    latency.published,
    requests.quiet_sweep,
    requests.finishing_builds,
    requests.open_releases,
    promotion.dry_run,
    promotion.nine_indexes,
    deciding.first_sweep,
    deciding.deletions,
    deciding.chains,
    deciding.snapshots,
    deciding.slots,
    preview.preview,
    scale.large,
    tenfold.tenfold,
)
BENCHMARKS = {each.__name__: each for each in (*USUAL, bursts.bursts, soak.soak)}


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m qa.bench")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; default: all but the last two"
    )
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    random.seed(arguments.seed)
    print(f"Seed {arguments.seed}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print("| What | Measured |\n|---|---|")
    for benchmark in [BENCHMARKS[name] for name in arguments.names] or USUAL:
        async for what, measured in benchmark():
            print(f"| {what} | {measured} |", flush=True)


uvloop.run(main())
