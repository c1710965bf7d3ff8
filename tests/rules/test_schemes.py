"""Which versions are one release, and where a release is expected."""

import re
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppaflow.api.release import ReleaseKey
from ppaflow.model.series import Series, SeriesTable
from ppaflow.model.versions import by_version, compare, in_order
from ppaflow.rules.schemes import Scheme, suffix_fault
from rules.bench import SERIES, build, building, failed, release

OLD = [Series("breezy", "5.10", False, False), Series("groovy", "20.10", False, False)]
TABLE = SeriesTable([*SERIES.by_name.values(), *OLD, Series("bionic", "18.04", True, True)])
SCHEME = Scheme(TABLE)
seeded = settings(max_examples=200, deadline=None, database=None, derandomize=True)


def key(version, series="noble", package="hello"):
    return ReleaseKey(package, version, series)


def spell(template, series, **more):
    number = TABLE.by_name[series].number
    return key(template.format(name=series, n=number, nn=number.replace(".", ""), i=series[0], **more), series)


def base_at_2bbf5b6(key):
    tag, number = r"(?:ubuntu|bpo)[.~+-]?", re.escape(TABLE.by_name[key.series].number)
    revision = "|".join(rf"(?<={word}[0-9]{{{digits}}})" for word in ("ubuntu", "ppa") for digits in (1, 2, 3))
    by_name = rf"(?:[~+.-]|(?<=[0-9]))(?:{tag})?{key.series}(?![a-z])"
    by_number = rf"(?:[~+.-]?{tag}(?:0[.])?|[~+-]|(?:{revision})[.]){number}(?![0-9])"
    found = re.compile(f"{by_name}|{by_number}", re.IGNORECASE).search(key.version, 1)
    return key.version[: found.start()] if found else key.version


GROUPED_BEFORE = {
    "3.12.8-1+{name}1": "3.12.8-1",
    "1.2-1~ubuntu{n}.1": "1.2-1",
    "1.2-1~bpo{n}.1": "1.2-1",
    "8.3.17-1+ubuntu{n}.1+deb.example.org+1": "8.3.17-1",
    "7.0~ppa1~{name}1": "7.0~ppa1",
    "0.9-1~{name}~ppa1": "0.9-1",
    "1.2-1ubuntu0.{n}.1": "1.2-1",
    "1.2-1ppa12.{n}": "1.2-1ppa12",
    "1.2-0ubuntu10.{n}.1": "1.2-0ubuntu10",
    "1.2-1{name}1": "1.2-1",
    "5:27.3.1-1~ubuntu.{n}~{name}": "5:27.3.1-1",
    "1:2.47.1-0ppa1~ubuntu{n}.1": "1:2.47.1-0ppa1",
    "133.0+build2-0ubuntu0.{n}.1~mt1": "133.0+build2-0",
    "24.3~git2701030730.0a1b2c~mesa~{name}": "24.3~git2701030730.0a1b2c~mesa",
    "2.1+r2404-0~202701031203~ubuntu{n}.1": "2.1+r2404-0~202701031203",
    "1.0-0~2404~ubuntu{n}.1": "1.0-0~2404",
    "6.8.0-50.51~{n}.1": "6.8.0-50.51",
    "1.26.2-1~{name}": "1.26.2-1",
    "1.4.0~{name}-1": "1.4.0",
    "3.0+v24.04-1~{name}1": "3.0+v24.04-1",
    "24.04.2-1~{name}1": "24.04.2-1",
    "11.4.4+maria~ubuntu{n}": "11.4.4+maria",
    "0.19.3-0ubuntu1": "0.19.3-0ubuntu1",
}
OTHERS = {
    "550.1-0ubuntu0~gpu{n}.1": "550.1-0ubuntu0",
    "17.2-1.pgdg{n}+1": "17.2-1",
    "4.4.2-1.{n}.0": "4.4.2-1",
    "2.0+deb{n}": "2.0",
    "1.0-1~gpu{n}~{name}": "1.0-1",
    "1.0-1~ppa{name}1": "1.0-1",
    "1.0-1extra1.{nn}.1": "1.0-1extra1",
    "1.0-1~ubuntu{nn}": "1.0-1",
    "1.0-1ubuntu{nn}": "1.0-1",
    "11.4.4+maria~ubu{nn}": "11.4.4+maria",
    "3.2-1~{nn}.2": "3.2-1",
    "26.2.1~mine1~{i}": "26.2.1~mine1",
    "2.5-1~{i}2": "2.5-1",
    "0.5+{n}.20270102-0ubuntu1": "0.5+20270102-0ubuntu1",
    "1.0~ubuntu{n}~{name}+20270102": "1.0+20270102",
    "1.0~{name}1~git20270102.abc1234": "1.0~git20270102.abc1234",
}


@pytest.mark.parametrize(("template", "base"), (GROUPED_BEFORE | OTHERS).items())
def test_a_scheme_is_one_release_with_one_base(template, base):
    keys = [spell(template, series) for series in ("focal", "jammy", "noble")]
    assert [SCHEME.base(each) for each in keys] == [base] * 3
    assert SCHEME.releases(keys) == [sorted(keys)]
    assert all(compare(SCHEME.floor(one), other.version) < 0 for one in keys for other in keys)
    assert ({base_at_2bbf5b6(each) for each in keys} == {base}) == (template in GROUPED_BEFORE)
    for series in ("noble", "resolute"):
        with_copy = {*keys, keys[1]._replace(series=series)}
        assert SCHEME.releases(with_copy) == [sorted(with_copy)]


@pytest.mark.parametrize(
    "version",
    ["1.1-1~jammy1", "1.0~ubuntu22.04.1", "5-0~gpu22.04.1", "1-1extra1.2204.1", "2~mine1~j", "0.5+22.04.20270102-1"],
)
def test_a_copy_has_the_base_of_the_series_that_it_names(version):
    assert SCHEME.base(key(version, "noble")) == SCHEME.base(key(version, "jammy")) != version


@pytest.mark.parametrize(
    "version",
    [
        *("24.04.2-1", "1:24.04.2-1", "1.24.04-1", "1.2404", "2404.1-1", "1.0+git2404-1", "1.0-1+b2404", "1.0+22.04"),
        *("1.0-5.10", "1.0-20.10", "1.0-0ubuntu20.10", "1.0-1~9ab2404", "1.0+nobleman1", "1.0n", "1.0~b", "1.0~rc1"),
        "1:15~++20220628042203+b941857b40ed-1~exp1~20220628042250.263",
    ],
)
def test_what_only_looks_like_a_series_stays(version):
    assert SCHEME.base(key(version)) == version


@pytest.mark.parametrize(
    ("jammy", "noble"),
    [
        ("9.0-202701031203~abc123~ubuntu22.04.1", "9.0-202701031207~abc123~ubuntu24.04.1"),
        ("9.0-202612312358~ubuntu22.04.1", "9.0-202701010003~ubuntu24.04.1"),
        ("9.0+20270103.120359~jammy", "9.0+20270103.115901~noble"),
        ("9.0+1798977780~jammy", "9.0+1798977999~noble"),
        ("9.0~jammy~202701031203", "9.0~noble~202701031207"),
        ("0.30-1~ppa2~ubuntu22.04.1", "0.30-1~ppa1~ubuntu24.04.1"),
        ("3.12.8-1+jammy2", "3.12.8-1+noble1"),
        ("1.1-1~jammy1", "1.1-1~jammy1"),
        ("1.1-1~ppa1~jammy1", "1.1-1~ppa1"),
    ],
)
def test_what_may_differ_within_a_release(jammy, noble):
    keys = [key(jammy, "jammy"), key(noble, "noble")]
    assert SCHEME.releases(keys) == [sorted(keys)]
    assert all(compare(SCHEME.floor(one), other.version) < 0 for one in keys for other in keys)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("1.0~rc1~{name}", "1.0~rc2~{name}"),
        ("1.0~{name}~rc1", "1.0~{name}~rc2"),
        ("1.0~b1", "1.0~b2"),
        ("1.0+r123", "1.0+r124"),
        ("1.0+r1", "1.0+r2"),
        ("1.0~git1~{name}", "1.0~git2~{name}"),
        ("1.0-1~{name}", "1.0-2~{name}"),
        ("1.0-0ubuntu1~{name}", "1.0-0ubuntu2~{name}"),
        ("1.0~ppa1", "1.0~ppa2"),
        ("1.0~ppa1201~{name}", "1.0~ppa1202~{name}"),
        ("1.0+20270102~{name}", "1.0+20270103~{name}"),
        ("0.5+{n}.20270102-0ubuntu1", "0.5+{n}.20270103-0ubuntu1"),
        ("0.5+{n}.20270102-0ubuntu1", "0.5+{n}.20270102-0ubuntu2"),
        ("1.0~{name}+abc1234", "1.0~{name}+abd1234"),
        ("9.0-202701031203~abc123~{name}", "9.0-202701031207~def456~{name}"),
        ("9.0-202701031203~{name}", "9.0-202701031407~{name}"),
        ("1.22.04-1", "1.24.04-1"),
        ("1.2204", "1.2404"),
    ],
)
def test_two_releases_stay_apart_whichever_series_have_them(older, newer):
    for one in ("bionic", "jammy", "noble", "resolute"):
        for other in ("bionic", "jammy", "noble", "resolute"):
            first, second = spell(older, one), spell(newer, other)
            assert SCHEME.releases([second, first]) == [[first], [second]]


def test_a_second_clock_reading_in_a_series_starts_a_release_but_another_packages_does_not():
    def built(minute, series, package="hello"):
        return key(f"9.0-2027010312{minute:02}~{series}", series, package)

    first = [built(0, "jammy"), built(4, "noble"), built(5, "jammy", "other")]
    second = [built(6, "jammy"), built(10, "noble")]
    assert SCHEME.releases(second + first) == [first, second]


def test_a_suffix_cuts_as_little_as_it_can_and_leaves_other_versions_to_the_default():
    assert Scheme(TABLE, "~mine*").base(key("1.0~mine7.x")) == "1.0"
    assert Scheme(TABLE, "~mine*").base(key("1.0+noble1")) == "1.0"
    assert Scheme(TABLE, "~*").base(key("1.0~rc1~x")) == "1.0~rc1"
    assert Scheme(TABLE, "lts?").base(key("1.0-ltsA")) == "1.0"


def test_suffixes_that_cannot_work():
    assert [glob for glob in ("~mine*", "+lts[0-9]", "-*", ".??04", "*~x") if suffix_fault(glob)] == []
    assert all(map(suffix_fault, ("", "*", "?*", ".*", "[0-9]*", "~a ~b", "~(a|b)", "~mine[", "!~x", "~{series}")))


def expected(*releases, of, named=()):
    known = {each.key: each for each in releases}
    found = SCHEME.releases(known)
    index = next(n for n, keys in enumerate(found) if any(each.version == of for each in keys))
    return SCHEME.expected_series(found, index, known, named)


def had(version, *series, status="Published", accepted=1, builds=None):
    builds = builds or [build()]
    return [release(*builds, version=version, series=each, status=status, accepted=accepted) for each in series]


def test_the_open_series_of_the_previous_release_are_expected_or_else_the_named_ones():
    new = had("3", "noble")
    assert expected(*new, of="3", named=["jammy", "oracular"]) == {"jammy"}
    old = had("1", "focal", "noble") + had("2", "jammy", "noble", "oracular")
    assert expected(*old, *new, of="3", named=["resolute"]) == {"jammy", "noble"}


def test_separate_lines_of_versions_keep_flowing():
    lines = had("1.0", "jammy") + had("1.1", "jammy", builds=[failed()]) + had("2.0", "noble") + had("2.1", "noble")
    assert (expected(*lines, of="1.1"), expected(*lines, of="2.1")) == ({"jammy"}, {"noble"})


def test_an_upload_to_one_series_does_not_hide_the_previous_release_of_the_others():
    history = had("1", "jammy", "noble") + had("2", "focal") + had("3", "noble")
    assert expected(*history, of="3") == {"focal", "jammy", "noble"}


def test_deleting_the_package_in_a_series_frees_the_release():
    noble = had("1", "noble", status="Superseded") + had("2", "noble")
    assert expected(*noble, *had("1", "jammy", status="Deleted"), of="2") == {"noble"}
    jammy = had("1", "jammy", status="Superseded") + had("2", "jammy", status="Deleted")
    assert expected(*noble, *jammy, of="2") == {"noble"}
    assert expected(*had("2", "noble"), jammy[1], of="2", named=["jammy", "noble"]) == {"noble"}


def test_a_deleted_release_does_not_hide_the_one_before():
    history = had("1", "jammy", "noble") + had("2", "noble", status="Deleted") + had("3", "noble")
    assert expected(*history, of="3") == {"jammy", "noble"}


def test_a_release_whose_facts_are_gone_still_counts():
    (new,) = had("2", "noble")
    assert SCHEME.expected_series([[key("1", "jammy")], [new.key]], 1, {new.key: new}, ()) == {"jammy"}


@pytest.mark.parametrize(
    ("other", "is_expected"),
    [
        (had("1.0~y", "noble", builds=[failed()]), True),
        (had("1.0~y", "noble", builds=[building()]), True),
        (had("1.0~y", "noble"), False),
        (had("1.0~y", "noble", builds=[failed()], accepted=200), False),
        (had("1.1~y", "noble", builds=[failed()]), False),
    ],
)
def test_the_first_release_of_an_unknown_scheme_waits_for_an_unfinished_upload_like_it(other, is_expected):
    assert ("noble" in expected(*had("1.0~x", "jammy"), *other, of="1.0~x")) == is_expected


heads = st.from_regex(
    r"([12]:)?(1|22|24)[.](0|04|10)([.][0-2])?([~+](rc|b|r|git|dfsg)[12]|[+]2027010[12])?(-[12](ubuntu[12])?)?",
    fullmatch=True,
)
marks = st.builds(
    "{}{}{}".format,
    st.sampled_from("~+"),
    st.sampled_from(["{name}", "{n}", "ubuntu{n}", "bpo{n}", "gpu{n}", "ubuntu{nn}", "deb{nn}", "ubuntu.{name}"]),
    st.sampled_from(["", ".{count}", "+{count}", "~ppa{count}"]),
) | st.sampled_from(["~{i}", "~{i}{count}", "~ppa{count}~{name}1", "~{clock}~ubuntu{n}.1", "~{name}~{clock}"])
some_series = st.lists(st.sampled_from(["focal", "jammy", "noble", "questing"]), min_size=2, unique=True)


@seeded
@given(st.lists(heads, min_size=2, max_size=5, unique=True), marks, some_series, st.randoms(use_true_random=False))
def test_generated_schemes_are_neither_split_nor_joined(versions, mark, series, random):
    def upload(version, name):
        clock = datetime(2026, 12, 31, 23, 40, tzinfo=UTC) + timedelta(minutes=random.randrange(50))
        return spell(version + mark, name, count=random.randrange(1, 12), clock=f"{clock:%Y%m%d%H%M}")

    truth = [sorted(upload(version, name) for name in series) for version in versions]
    keys = [each for keys in truth for each in keys]
    found = SCHEME.releases(keys)
    assert sorted(found) == sorted(truth)
    assert SCHEME.releases(random.sample(keys, len(keys))) == found
    assert all(compare(SCHEME.floor(one), other.version) < 0 for each in truth for one in each for other in each)
    for each in truth if "clock" not in mark else ():
        if len(before := set(map(base_at_2bbf5b6, each))) == 1:
            assert set(map(SCHEME.base, each)) == before


@seeded
@given(
    st.lists(st.text("xyzw", min_size=2, max_size=3), min_size=3, max_size=3, unique=True),
    st.sampled_from(["{v}.0~{tag}", "{v}.0-1{tag}1", "1.0+{tag}.{v}"]),
    st.integers(1, 3),
    st.permutations(["focal", "jammy", "noble"]),
    st.sampled_from([failed(), building()]),
)
def test_an_unknown_scheme_waits_while_a_series_is_failed_or_unfinished(tags, template, count, series, unfinished):
    history = [
        release(
            unfinished if (v, name) == (count, series[0]) else build(),
            version=template.format(v=v, tag=tag),
            series=name,
            status="Published" if v == count else "Superseded",
            accepted=v * 1000,
        )
        for v in range(1, count + 1)
        for name, tag in zip(series, tags, strict=True)
    ]
    for finished in history[-2:]:
        assert series[0] in expected(*history, of=finished.key.version)


@seeded
@given(st.lists(st.sampled_from([*"10.~+-:n", "noble", "jammy", "24.04", "2404", "ubuntu", "ppa", "202713012599"])))
def test_any_text_has_a_base(pieces):
    keys = [key("1" + "".join(pieces), series) for series in ("jammy", "noble", "unlisted")]
    assert SCHEME.releases(keys) == [keys]
    assert all(SCHEME.base(each) and SCHEME.floor(each) for each in keys)


@seeded
@given(st.lists(heads, unique=True, max_size=8))
def test_the_quick_order_is_debians(versions):
    assert all(by_version(one) <= by_version(other) for one, other in combinations(in_order(versions), 2))
