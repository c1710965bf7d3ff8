"""Mistakes, and the forms in which people type and save things."""

import base64
from datetime import UTC, datetime

import pytest

from cli.command import OWNER, PPAFLOW, ppaflow
from ppaflow.model.series import Series, SeriesTable
from ppaflow_cli import inputs
from ppaflow_cli.cluster.flags import flags_last
from ppaflow_cli.options import Until
from ppaflow_cli.output import plain
from ppaflow_cli.progress.targets import Goal, Target, from_changes
from ppaflow_cli.running import Stop

SERIES = SeriesTable([Series("noble", "24.04", True, True), Series("jammy", "22.04", True, True)])
CHANGES = """\
Format: 1.8
Source: hello
Version: 1:1.0-1
Distribution: noble
Changes:
 hello (1:1.0-1) noble; urgency=medium
 .
   * Thanks, Zoë.
Checksums-Sha256:
 aa11 100 hello_1.0-1.dsc
 bb22 200 hello_1.0-1.debian.tar.xz
"""
SIGNED = (
    f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{CHANGES}\n"
    "-----BEGIN PGP SIGNATURE-----\n\niQIzBAEBCgAd\n=abcd\n-----END PGP SIGNATURE-----\n"
)


def timeout(text):
    return inputs.duration("--timeout", text)


@pytest.mark.parametrize(
    ("parse", "typed", "advice"),
    [
        (inputs.archive, "nightly", "such as ppa:acme/nightly"),
        (inputs.archive, "pa:acme/nightly", "Did you mean ppa:acme/nightly?"),
        (inputs.archive, "ppa:acme:nightly", "Did you mean ppa:acme/nightly?"),
        (inputs.package, "hello_1.0-1", "Did you mean hello=1.0-1?"),
        (inputs.package, "hello@1.0", "Did you mean hello=1.0?"),
        (inputs.package, "my_tool", "Did you mean my-tool?"),
        (inputs.package, "1.0-1", "Write PACKAGE=1.0-1"),
        (inputs.package, "hello=", "hello for the newest"),
        (inputs.package, "hello=1,0", "not a Debian version"),
        (inputs.package, "hello*", "only the version may be a glob"),
        (inputs.placed_package, "hello/1.0", "Did you mean hello=1.0?"),
        (timeout, "30", "Did you mean 30s, 30m, 30h or 30d?"),
        (timeout, "30min", "Did you mean 30m?"),
        (timeout, "1 hour 30 mins", "Did you mean 1h30m?"),
        (timeout, "soon", "such as 90s"),
        (inputs.since, "2 weeks ago", "Did you mean 14d?"),
        (inputs.since, "01/02/2026", "Write it as 2026-03-01"),
        (inputs.since, "2999-01-01", "in the future"),
        (inputs.architectures, ["x86_64"], "Did you mean amd64?"),
        (inputs.architectures, ["amd64,amr64"], "Did you mean arm64?"),
        (inputs.architectures, ["!aarch64"], "Did you mean arm64?"),
        (inputs.architectures, ["linux/amd64"], "Did you mean amd64?"),
        (inputs.architectures, ["ppc64le"], "Did you mean ppc64el?"),
        (inputs.package, "hello=1.[0", "not a Debian version"),
        (inputs.read, __file__ + "x", "Did you mean test_inputs.py?"),
        (inputs.token, __file__, "not a launchpadlib credentials file"),
        (from_changes, __file__, "is not a .changes file"),
    ],
)
def test_a_mistake_gets_the_nearest_valid_form(parse, typed, advice):
    with pytest.raises(Stop) as stop:
        parse(typed)
    assert advice in stop.value.message


def test_usual_spellings():
    assert inputs.package(" Libsigc++-2.0==1:2.0~RC1 ") == ("libsigc++-2.0", "1:2.0~RC1")
    assert inputs.package("0ad") == ("0ad", None)
    assert inputs.placed_package("hello=1.[0-4]*/Noble") == ("hello", "1.[0-4]*", "noble")
    assert inputs.placed_package("hello/Noble") == ("hello", None, "noble")
    assert inputs.architectures(["amd64v4 loong64 arm* !i386"]) == ("amd64v4", "loong64", "arm*", "!i386")
    assert inputs.words(["Noble, jammy", "noble"]) == ("noble", "jammy")
    assert inputs.since("2026-03-01T12:00+02:00") == datetime(2026, 3, 1, 10, tzinfo=UTC)
    assert flags_last(["-n", "a", "--context=b", "status", "x"]) == ["status", "-n", "a", "--context=b", "x"]


@pytest.mark.parametrize(
    "content",
    [
        CHANGES.encode(),
        SIGNED.encode(),
        SIGNED.replace("\n", "\r\n").encode("utf-8-sig"),
        CHANGES.encode("latin-1"),
        SIGNED.replace("\n", " \n").encode(),
    ],
    ids=["plain", "signed", "windows", "latin-1", "trailing-spaces"],
)
def test_a_changes_file_as_it_is_saved(tmp_path, content):
    (tmp_path / "a.changes").write_bytes(content)
    checksums = {"hello_1.0-1.dsc": "aa11", "hello_1.0-1.debian.tar.xz": "bb22"}
    assert from_changes(str(tmp_path / "a.changes")) == Target("hello", "1:1.0-1", "noble", None, checksums)


def test_a_binary_changes_file_is_refused(tmp_path):
    (tmp_path / "a.changes").write_text(CHANGES.replace(".dsc", "_amd64.deb"))
    with pytest.raises(Stop, match="takes only sources"):
        from_changes(str(tmp_path / "a.changes"))


@pytest.mark.parametrize(
    ("target", "series", "expected"),
    [
        (Target("a", "1.0"), ["24.04", "jammy"], ["noble", "jammy"]),
        (Target("a", "1.0~jammy1"), ["noble", "jammy"], ["jammy", "noble"]),
        (Target("a", "1.0", "noble", "a.changes"), ["noble", "jammy"], ["noble"]),
        (Target("a", "1.0", "unstable", "a.changes"), ["jammy"], ["jammy"]),
        (Target("a", "1.0"), [], [None]),
    ],
)
def test_which_series_are_awaited(target, series, expected):
    assert [each.series for each in Goal([target], series, (), Until.BUILT).in_each_series(SERIES)] == expected


@pytest.mark.parametrize(
    "text",
    [
        OWNER,
        OWNER.replace("\n", "\r\n"),
        OWNER.replace("= owner", '= "owner"').replace("= s3cret", "= 's3cret'  # since May"),
        OWNER.replace("= owner", "= owner ; the bot").replace("secret = \n", 'secret = ""\n'),
        base64.b64encode(OWNER.encode()).decode(),
        base64.encodebytes(OWNER.encode("utf-8-sig")).decode(),
    ],
    ids=["plain", "windows", "quotes", "comment", "base64", "wrapped base64"],
)
def test_credentials_as_they_are_pasted(monkeypatch, tmp_path, text):
    (tmp_path / "file").write_text(text)
    monkeypatch.setenv("PPAFLOW_CREDENTIALS", text)
    for token in (inputs.token(None), inputs.token(str(tmp_path / "file"))):
        assert (*token.identity, token.credentials.consumer.secret) == ("ppaflow", "owner", "s3cret", "")


@pytest.mark.parametrize(
    ("option", "variable", "cause"),
    [
        (OWNER, "", "takes a file's name"),
        (base64.b64encode(OWNER.encode()).decode(), "", "takes a file's name"),
        ("s3cret", "", "--credentials: No such file"),
        ("s3cret" * 100, "", "--credentials: File name too long"),
        (None, __file__, "Its name goes after --credentials"),
        (None, " ".join(OWNER.split()), "line breaks are lost"),
        (None, OWNER.replace("\n", "\\n"), "line breaks are lost"),
        (None, OWNER.replace("= owner", "="), "access_token is empty"),
        (None, OWNER.replace("access_token", "token"), "has no access_token"),
        (None, "s3cret", "not a launchpadlib credentials file"),
    ],
)
def test_misplaced_credentials_are_never_repeated(monkeypatch, option, variable, cause):
    monkeypatch.setenv("PPAFLOW_CREDENTIALS", variable)
    with pytest.raises(Stop, match=cause) as stop:
        inputs.token(option)
    assert "s3cret" not in stop.value.message and (option or variable)[-30:] not in stop.value.message


def test_unquoted_credentials_are_not_repeated_as_extra_arguments():
    assert ppaflow("status", "--credentials", *OWNER.split()).refusal().endswith("goes in PPAFLOW_CREDENTIALS.")


def test_foreign_text_stays_text():
    assert plain("a\x1b[2J\x9b\r\nb\u202e ##[error]") == "a\ufffd[2J\ufffd  b\ufffd ## [error]"


def test_usage_errors_take_one_line():
    assert "Did you mean 'status'" in ppaflow("stauts").refusal()
    assert "--timeout" in ppaflow("wait", "ppa:a/b", "c", "--timout=1m").refusal()
    assert "--since" in ppaflow("backfill").refusal()


def test_help_imports_nothing_heavy_and_knows_when_kubectl_ran_it():
    result = ppaflow("--help", program=PPAFLOW.with_name("kubectl-ppaflow"), PYTHONPROFILEIMPORTTIME="1")
    assert result.out.startswith("Usage: kubectl ppaflow") and "explain" in result.out
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "typer" in imported and not imported & {"rich", "aiohttp", "kubernetes", "launchpadlib", "ppaflow.api"}


def test_completion():
    for_kubectl = PPAFLOW.with_name("kubectl_complete-ppaflow")
    assert ppaflow("wait", "--until", "b", program=for_kubectl).out == "built\n:4\n"
    assert ppaflow("lint", "", program=for_kubectl).out == ":0\n"
    assert ppaflow(_PPAFLOW_COMPLETE="complete_bash", COMP_WORDS="ppaflow expl", COMP_CWORD="1").out == "explain\n"
