"""dose-debcheck and apt on generated archives. JUDGE_SEEDS says how many."""

import asyncio
import os
import random
import shutil
from itertools import combinations

import pytest

from harness.apt import needs_apt
from ppaflow.apt.check import Change, Check, Target, judge
from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package
from qa.judges.programs import ARCHITECTURE, apt, dose, faults, key, text

SEEDS = range(int(os.environ.get("JUDGE_SEEDS", "25")))
PLACE = "noble", ARCHITECTURE
OWN, UBUNTU, VIRTUAL = ([f"{prefix}{n}" for n in range(count)] for prefix, count in (("p", 8), ("u", 6), ("v", 2)))
SOURCES = 4
ALLOWING_ANY = OWN[0], UBUNTU[0]
"""dose lets any version of any package satisfy NAME:any. apt does not, and judges the other cases."""

needs_dose = pytest.mark.skipif(
    not (shutil.which("dose-debcheck") or os.environ.get("CI")), reason="needs Debian's dose-distcheck"
)


def generated(chance, name, version, source):
    def relation():
        if chance.random() < 0.08:
            return f"{chance.choice(ALLOWING_ANY)}:any"
        name = chance.choice(OWN + UBUNTU * 2 + VIRTUAL) + ":amd64" * (chance.random() < 0.03)
        bound = f" ({chance.choice(['<<', '<=', '=', '>=', '>=', '>>'])} {chance.choice(['1', '2~a', '2', '2+b'])})"
        return name + bound * (chance.random() < 0.35)

    def choice():
        return " | ".join(relation() for _ in range(chance.choice([1, 1, 2, 3])))

    fields = {
        "Depends": (0.6, ", ".join(choice() for _ in range(chance.randint(1, 2)))),
        "Pre-Depends": (0.1, choice()),
        "Conflicts": (0.15, relation()),
        "Breaks": (0.15, relation()),
        "Provides": (0.3, chance.choice(VIRTUAL * 3 + OWN[1:] + UBUNTU[1:]) + chance.choice(["", " (= 1)", " (= 2)"])),
        "Multi-Arch": (0.5, chance.choice(["allowed", "allowed", "foreign", "same"])),
        "Essential": (0.02, "yes"),
    }
    stanza = {"Package": name, "Version": version, "Source": source}
    stanza |= {field: value for field, (odds, value) in fields.items() if chance.random() < odds}
    stanza |= {"Multi-Arch": "allowed"} if name in ALLOWING_ANY else {}
    is_all = stanza.get("Multi-Arch") != "same" and chance.random() < 0.3
    return stanza | {"Architecture": "all" if is_all else ARCHITECTURE}


def archives(seed):
    """Sources drop binaries and take over those of others. No two stanzas have one name and version."""
    chance = random.Random(seed)
    ubuntu = [generated(chance, n, v, n) for n in UBUNTU for v in chance.sample(["1", "2", "3"], chance.randint(1, 2))]
    ubuntu += (generated(chance, name, "0.9", name) for name in chance.sample(OWN, 2))
    before = [generated(chance, name, "1", f"s{n % SOURCES}") for n, name in enumerate(OWN) if chance.random() < 0.85]
    changes = {}
    for n in range(SOURCES):
        version = ["2", "2.1", "2~b", "0.5"][n]
        names = {OWN[n], chance.choice([OWN[n + SOURCES]] * 4 + OWN[: SOURCES * 2 * (n < 3)])}
        new = [generated(chance, name, version, f"s{n}") for name in sorted(names)]
        changes[Change(f"s{n}", version, {PLACE: [Package.parse(text([each])) for each in new]})] = new
    return before, ubuntu, changes


def target(before, ubuntu):
    return Target(*PLACE, Listing.of("ppa:a/b", text(before)), [Listing.of("noble", text(ubuntu))])


def found(check, chosen):
    return {(finding.package, finding.version) for finding in check.findings(chosen)[0]}


@needs_dose
@pytest.mark.parametrize("seed", SEEDS)
def test_dose_agrees_on_every_set_of_changes_and_on_the_smallest(seed):
    before, ubuntu, changes = archives(seed)
    broken, safe = dose(before, ubuntu), [set()]
    with Check([target(before, ubuntu)], list(changes)) as check:
        for chosen in (each for size in range(SOURCES) for each in combinations(changes, size + 1)):
            expected = faults(before, broken, [each for change in chosen for each in changes[change]], ubuntu)
            assert found(check, chosen) == expected
            with Check([target(before, ubuntu)], chosen) as alone:
                assert found(alone, chosen) == expected
            if not expected:
                safe.append(set(chosen))

        for change in changes:
            verdict = asyncio.run(
                judge([target(before, ubuntu)], [change], [each for each in changes if each != change])
            )
            sizes = [len(each) for each in safe if change in each]
            assert (verdict.together is not None) == bool(sizes)
            assert not sizes or (set(verdict.order) in safe and len(verdict.order) == min(sizes))
        most = set(check.choose([], list(changes), most=True))
        assert most in safe
        assert len(most) == max(map(len, safe))


@needs_apt
@pytest.mark.parametrize("seed", range(5))
def test_apt_installs_nothing_that_is_held(seed):
    """Not the other way round: apt tries only the highest version of each package, and gives up early."""
    _, ubuntu, changes = archives(seed)
    new = next(iter(changes.values()))
    # `apt-get install` does not add what is essential.
    for each in (*new, *ubuntu):
        each.pop("Essential", None)
    change = Change("s0", "2", {PLACE: [Package.parse(text([each])) for each in new]})
    sure = {"Package": "sure", "Version": "1", "Architecture": "all"}
    with Check([target([], ubuntu)], [change]) as check:
        held = found(check, [change])
    assert apt([*new, *ubuntu, sure], [*held, key(sure)]) == held


@needs_apt
@pytest.mark.parametrize("multi_arch", ["no", "foreign", "allowed"])
def test_apt_agrees_on_architecture_qualifiers(multi_arch):
    common = {"Version": "1", "Architecture": ARCHITECTURE}
    library = {"Package": "a", "Multi-Arch": multi_arch, "Provides": "v (= 1)"} | common
    relations = ["a:any", "a:any (>= 2)", "v:any", "v:any (>= 1)", "v:amd64", "a:i386"]
    cases = [{"Depends": each} for each in relations] + [{"Depends": "a", "Conflicts": each} for each in relations]
    new = [{"Package": f"case{n}"} | common | case for n, case in enumerate(cases)]
    change = Change("cases", "1", {PLACE: [Package.parse(text([each])) for each in new]})
    with Check([target([], [library])], [change]) as check:
        assert found(check, [change]) == apt([*new, library], list(map(key, new))) != set()
