"""Properties of the parsers of .changes files, credentials, versions and apt indexes.

The examples are the same in each run. `PPAFLOW_FUZZ=20000` tries that many new ones for each property.
"""

import base64
import gzip
import io
import os
import re
from contextlib import suppress

import pytest
from debian import deb822
from debian.debian_support import version_compare
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ppaflow.api.release import ReleaseKey
from ppaflow.apt import indexes, listing
from ppaflow.apt.errors import Unreadable
from ppaflow.apt.packages import Package, is_version
from ppaflow.base.errors import Stall
from ppaflow.launchpad import apt, credentials
from ppaflow.launchpad.session import Token
from ppaflow.model.series import Series, SeriesTable
from ppaflow.model.versions import LONGEST_VERSION, compare, in_order
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import meant_by
from ppaflow_cli import inputs
from ppaflow_cli.progress.changes import MAX_CHANGES, Changes, different_file
from ppaflow_cli.running import Stop

EXAMPLES = int(os.environ.get("PPAFLOW_FUZZ", 0))
fuzz = settings(
    max_examples=EXAMPLES or 40,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

SCHEME = Scheme(SeriesTable([Series("noble", "24.04", True, True), Series("jammy", "22.04", True, True)]))
CHANGES = "Source: a (1)\nVersion: 1:1-1\nDistribution: noble\nChecksums-Sha256:\n aa 1 a.dsc\n bb 2 a.tar.xz\n"
CREDENTIALS = "[1]\nconsumer_key = a\nconsumer_secret = \naccess_token = b\naccess_secret = ZqZqZqZq\n"
PACKAGES = "Package: a\nVersion: 1\nProvides: v (= 1)\nDepends: b:any (>= 1) | c,\n d\n\nPackage: b\nVersion: 2\n"
RELEASE = f"Acquire-By-Hash: yes\nSHA256:\n {'a' * 64} 12 main/binary-amd64/Packages.gz\n"
NOISE = [*" \t\r\n\0\x0c\x85\u2028\ufeff:=#;%'\"[]()<>|,*-~/é٣", "\n\n", "\n ", "-----BEGIN PGP SIGNED MESSAGE-----\n"]


def joined(parts, most=6):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


def damaged(text):
    """With a few pieces cut out, repeated or replaced."""

    def apply(edits):
        result = text
        for start, length, new in edits:
            result = result[:start] + new + result[start + length :]
        return result

    pieces = joined([*NOISE, *text.splitlines(keepends=True), *text.split()], 3) | st.text(max_size=3)
    return st.lists(st.tuples(st.integers(0, len(text)), st.integers(0, 12), pieces), max_size=4).map(apply)


PIECES = [*"0129.+~aZnj", "10", "~rc1", "+noble1", "~ubuntu22.04.1", "2404", "~ppa2", "202701031203", "1799999999"]
names = st.tuples(st.sampled_from("a0z"), joined("ab1+.-")).map("".join)
versions = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "", "1:"]),
    st.integers(0, 11),
    joined(PIECES, 4),
    st.just("") | joined(PIECES, 3).map("-1{}".format),
)
typed = versions | damaged("1:1.0-1~ubuntu24.04.1") | joined([*PIECES, *"*?[]!-:"])


@fuzz
@given(damaged(CHANGES).map(str.encode) | st.binary())
def test_a_damaged_changes_file_is_refused_or_usable(content):
    with suppress(Stop):
        changes = Changes.parse(content, "a.changes")
        assert re.fullmatch(inputs.VERSION, changes.version)
        assert different_file(changes.checksums, changes.checksums) is None


@fuzz
@given(
    names, versions, st.text(st.characters(codec="utf-8", exclude_characters="\r\n")), st.sampled_from(["\n", "\r\n"])
)
def test_no_changelog_alters_what_a_changes_file_names(package, version, entry, newline):
    log = f"Changes:\n * {entry}\x0cVersion: 9\u2028\u2028Source: other\n"
    text = f"Source: {package}\nVersion: {version}\n{log}Distribution: noble\nChecksums-Sha256:\n AA 1 a.dsc\n"
    assert Changes.parse(text.replace("\n", newline).encode(), "") == (package, version, "noble", {"a.dsc": "aa"})


@fuzz
@given(damaged(CREDENTIALS), st.booleans())
def test_damaged_credentials_can_sign_or_are_refused_without_their_secret(text, is_encoded):
    try:
        token = Token.parse(base64.b64encode(text.encode()).decode() if is_encoded else text)
    except Stall as refusal:
        assert "Zq" not in refusal.message
    else:
        headers = {}
        token.credentials.authorizeRequest("http://127.0.0.1/", "GET", None, headers)
        assert all(token.identity) and headers["Authorization"].isprintable()


@fuzz
@given(
    joined("aZ9#;:=-_/+").map("k{}".format), st.sampled_from(["", "'", '"']), st.sampled_from(["", " # a", "\t; 'b'"])
)
def test_quotes_and_comments_are_no_part_of_a_secret(secret, quote, comment):
    assert Token.parse(CREDENTIALS.replace("ZqZqZqZq", quote + secret + quote + comment)).identity[2] == secret


@fuzz
@given(versions, versions, versions)
def test_versions_have_one_order(one, two, three):
    low, middle, high = in_order([one, two, three])
    assert compare(one, two) == -compare(two, one) == version_compare(one, two)
    assert max(compare(low, middle), compare(middle, high), compare(low, high)) <= 0
    assert compare(f"{one}~", one) < 0 < compare(f"{one}+", one)


@fuzz
@given(
    st.lists(st.builds(ReleaseKey, st.just("a"), typed.filter(bool), st.sampled_from(["noble", "jammy"])), max_size=4)
)
def test_each_upload_is_in_one_release_and_its_version_finds_it(keys):
    assert sorted(key for each in SCHEME.releases(set(keys)) for key in each) == sorted(set(keys))
    for key in keys:
        assert key in meant_by(key.version, keys, SCHEME)[-1]
        assert key in [each for release in meant_by("*", keys, SCHEME) for each in release] or "*" in str(keys)


@fuzz
@given(typed, st.sampled_from(["a={}", "a={}/noble", "{}", "a_{}"]), versions)
def test_a_typed_version_is_refused_or_can_be_looked_for(text, form, theirs):
    with suppress(Stop):
        package, version, _ = inputs.placed_package(form.format(text))
        key = ReleaseKey(package, theirs, "noble")
        assert meant_by(version, [key], SCHEME) in ([], [[key]])


@fuzz
@given(damaged(PACKAGES))
def test_a_damaged_index_is_refused_or_usable(text):
    with suppress(Unreadable):
        assert all(len(each) == 2 for each in apt._parse(text.encode(), "", "Packages"))
    try:
        packages = listing.Listing.of("a", text).packages()
    except ValueError as error:
        assert "lists no package" in str(error)
        return
    for package in packages:
        assert package.is_malformed or is_version(package.version)
        for relation in (*package.conflicts, *(each for choice in package.depends for each in choice)):
            assert all(other.satisfies(relation, "amd64") in (True, False) for other in packages)


@fuzz
@given(st.lists(st.tuples(names, versions, damaged("Version: 9")), max_size=4), st.sampled_from(["\n", "\n\n"]))
def test_both_readers_of_an_index_agree_with_deb822(stanzas, gap):
    text = gap.join(
        f"Package: {name}\nDescription: a\n .{re.sub('[^ -~]', '', words)}\nVersion: {version}\n"
        for name, version, words in stanzas
    )
    expected = {(p["Package"], p["Version"]) for p in deb822.Deb822.iter_paragraphs(text, use_apt_pkg=False)}
    assert apt._parse(gzip.compress(text.encode()), ".gz", "Packages") == expected
    assert {(each.name, each.version) for each in listing.Listing.of("a", text).packages()} == expected


@fuzz
@given(damaged(RELEASE))
def test_a_damaged_release_file_names_nothing_outside_its_suite(text):
    with suppress(Unreadable):
        for file in indexes._files(text, "a"):
            assert re.fullmatch(r"[\w-]+/binary-[\w-]+/(by-hash/SHA256/\w{64}|Packages(\.[gx]z)?)", file.path)


def test_past_its_size_each_is_refused_unread(tmp_path):
    (file := tmp_path / "a.changes").write_text(CHANGES.ljust(MAX_CHANGES + 1))
    with pytest.raises(Stop, match="over the limit of 4 MiB"):
        Changes.read(str(file))
    with pytest.raises(Stall, match="over 4 KiB"):
        Token.parse(CREDENTIALS.ljust(credentials.LONGEST + 1))
    long = "1" + "~a" * LONGEST_VERSION + "+noble1"
    with pytest.raises(Stop, match="not a Debian version"):
        inputs.package(f"a={long}")
    assert Package.parse(f"Package: a\nVersion: {long}").is_malformed
    assert compare(f"{long}1", "1" * 2_000_000) == -1 and compare(f"{long}1", f"{long}2") == 0
    assert SCHEME.base(ReleaseKey("a", long, "noble")) == long
    stream = io.BytesIO(b"Package: a\nDepends: " + b"a" * 2 * listing.LONGEST_STANZA)
    with pytest.raises(ValueError, match="longer than 4 MiB"):
        listing.convert(stream, tmp_path / "index")
    assert stream.read(1)
