"""Copies each source of Debian 12's backports alone, and compares the verdict with dose-debcheck's and apt's."""

import argparse
import random
import sys
from collections import defaultdict
from collections.abc import Sequence

from ppaflow.apt.check import Change, Check, Target
from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package
from qa.judges import debian
from qa.judges.programs import ARCHITECTURE, Background, Key, Stanza, apt, dose, faults, key, read, source, text

PLACE = "bookworm", ARCHITECTURE


def compare(
    title: str, sources: dict[str, list[Stanza]], before: Sequence[Stanza], beside: Sequence[Stanza]
) -> tuple[dict[str, set[Key]], int]:
    """ppaflow's findings for each source, and for how many dose has others."""
    background = Background(beside)
    broken = dose(before, background.around(before))
    target = Target(*PLACE, Listing.of("the PPA", text(before)), [Listing.of("bookworm", text(beside))])
    found, differences = {}, 0
    for name, new in sources.items():
        change = Change(name, new[0]["Version"], {PLACE: [Package.parse(text([each])) for each in new]})
        with Check([target], [change]) as check:
            found[name] = {(each.package, each.version) for each in check.verdict([change]).findings}
        theirs = faults(before, broken, new, background.around([*before, *new]))
        if found[name] != theirs:
            differences += 1
            print(f"{name}: only ppaflow has {found[name] - theirs or '{}'}, only dose {theirs - found[name] or '{}'}")
    held = sum(map(bool, found.values()))
    print(f"{title}: {len(sources)} sources, {held} held; dose differs on {differences}.", flush=True)
    return found, differences


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m qa.judges", description=__doc__)
    parser.add_argument("--mirror", default=debian.MIRROR)
    parser.add_argument("--sample", type=int, default=40, help="how many sources the two slower comparisons take")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}", flush=True)
    chance = random.Random(arguments.seed)
    stable, backports = (read(debian.packages(each, arguments.mirror)) for each in ("bookworm", "bookworm-backports"))
    sources = defaultdict(list)
    for stanza in backports:
        sources[source(stanza)].append(stanza)

    def sample(names: Sequence[str], size: int) -> dict[str, list[Stanza]]:
        return {name: sources[name] for name in chance.sample(names, min(size, len(names)))}

    found, differences = compare("Into an empty PPA", sources, [], stable)

    background, asked, others = Background(stable), 0, 0
    for is_held in (True, False):
        for name, new in sample([n for n in found if bool(found[n]) == is_held], arguments.sample // 2).items():
            refused = apt([*new, *background.around(new)], list(map(key, new)))
            asked += len(new)
            others += len(refused ^ found[name])
            if refused != found[name]:
                print(f"{name}: apt differs on {refused ^ found[name]}")
    print(f"Of {asked} binaries, apt differs on {others}.", flush=True)

    held = [each for each in stable if source(each) in sources]
    rest = [each for each in stable if source(each) not in sources]
    _, more = compare("Over their versions in bookworm", sample(list(sources), arguments.sample), held, rest)
    sys.exit(bool(differences + others + more))


main()
