"""What release scripts meet: jobs that run again, uploads that are rejected, and failed builds."""

import hashlib
from base64 import b64encode

import pytest

from cli.command import OWNER, finished, ppaflow, read_until, started
from ppaflow_cli.commands.wait.build_logs import excerpt
from ppaflow_cli.options import TEXT_FOR_A_FILE
from ppaflow_cli.progress.changes import Changes, different_file


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def files_of(version, dsc="signed", orig="upstream"):
    return {
        f"app_{version}.dsc": sha(f"{dsc} {version}"),
        f"app_{version.partition('-')[0]}.orig.tar.gz": sha(orig),
        f"app_{version}.debian.tar.xz": sha(version),
    }


def sums(files):
    return "Checksums-Sha256:\n" + "".join(f" {digest} 1 {name}\n" for name, digest in files.items())


@pytest.fixture
def changes(tmp_path):
    def write(version, distribution="noble", files=None):
        path = tmp_path / f"app_{version}_{distribution}_source.changes"
        path.write_text(
            f"Source: app\nVersion: {version}\nDistribution: {distribution}\n{sums(files or files_of(version))}"
        )
        return path

    return write


def look(ppa, *arguments):
    result = ppaflow("wait", ppa.name, *arguments, "--timeout=0", "-o", "json")
    return result.code, [(each["version"], each["series"], each["exitCode"]) for each in result.json["releases"]]


def test_a_job_that_is_run_again_is_the_same_upload(ppa, changes):
    ppa.release("app", "1.0-1", files=files_of("1.0-1"))
    again = changes("1.0-1", files=files_of("1.0-1", dsc="signed anew"))
    assert look(ppa, again) == (0, [("1.0-1", "noble", 0)])
    assert ppaflow("promote", ppa.name, again, "--to-series=resolute", "--dry-run", "--force").code == 0


@pytest.mark.parametrize(
    ("ours", "different"),
    [
        ({"a.dsc": "new", "a.debian.tar.xz": "2", "a.orig.tar.gz.asc": "new", "a.buildinfo": "new"}, None),
        ({"a.dsc": "new", "a.debian.tar.xz": "new"}, "a.debian.tar.xz"),
        ({"a.dsc": "new", "a.debian.tar.xz": "2", "a.orig.tar.gz": "new"}, "a.orig.tar.gz"),
        ({"a.dsc": "new", "a.diff.gz": "2", "a.orig.tar.gz": "3"}, "a.diff.gz"),
        ({"a.dsc": "new", "a.orig.tar.gz": "3"}, "a.dsc"),
        ({"a.dsc": "1"}, None),
    ],
)
def test_the_tarballs_say_whether_it_is_the_same_upload(ours, different):
    theirs = {"a.dsc": "1", "a.debian.tar.xz": "2", "a.orig.tar.gz": "3", "a.orig.tar.gz.asc": "4"}
    assert different_file(ours, theirs) == different


def test_the_dsc_beside_it_tells_of_an_upstream_tarball_that_is_left_out(changes, tmp_path):
    dsc = f"Source: app\n{sums({'app_1.0.orig.tar.gz': 'aa'})}"
    file = str(changes("1.0-2", files={"app_1.0-2.dsc": sha(dsc)}))
    (tmp_path / "app_1.0-2.dsc").write_text(dsc)
    assert Changes.read(file).checksums["app_1.0.orig.tar.gz"] == "aa"
    (tmp_path / "app_1.0-2.dsc").write_text(f"{dsc}Comment: of another build\n")
    assert list(Changes.read(file).checksums) == ["app_1.0-2.dsc"]


def test_an_upload_that_is_sure_to_be_rejected_ends_it_at_once(ppa, changes):
    ppa.release("app", "2.0-1", files=files_of("2.0-1"))
    causes = {
        changes("2.0-1", "jammy"): "in another series: waiting for jammy, found in noble",
        changes("2.0-2", files=files_of("2.0-2", orig="repacked")): "another app_2.0.orig.tar.gz, from 2.0-1",
        changes("1.9-1"): "1.9-1 is lower than 2.0-1, which noble has",
        changes("3.0-1", "plucky"): "plucky is closed",
        changes("4.0-1", files=files_of("4.0-1") | {"app_4.0-1_amd64.deb": "aa"}): "has binaries",
        changes("2.0-3"): "Not in the PPA yet",
        changes("1.8-1", "jammy"): "Not in the PPA yet",
    }
    result = ppaflow("wait", ppa.name, *causes, "-o", "json")
    assert result.code == 1 and "in another series" in result.json["message"]
    for cause, found in zip(causes.values(), result.json["releases"], strict=True):
        assert cause in found["message"] and found["exitCode"] == (3 if cause.startswith("Not") else 1), found


def test_a_typed_version_that_cannot_arrive_ends_it_at_once_too(ppa):
    ppa.release("app", "2.0+git1")
    result = ppaflow("wait", ppa.name, "app=1.0/noble", "app=2.0/noble", "app=3.0/plucky", "-o", "json")
    reasons = [each["reason"] for each in result.json["releases"]]
    assert (result.code, reasons) == (3, ["CannotArrive", "NotUploaded", "CannotArrive"])
    ppa.control("archive", permit_obsolete_series_uploads=True)
    assert "Not in the PPA yet" in ppaflow("wait", ppa.name, "app=3.0/plucky", "--timeout=0").out


@pytest.mark.parametrize("distribution", ["unstable", "noble"])
def test_files_are_awaited_where_sent(ppa, changes, distribution):
    arguments = changes("1.0-1a", distribution), changes("1.0-1b", distribution), "--series=jammy,noble"
    ppa.release("app", "1.0-1b", "jammy", files=files_of("1.0-1b"))
    assert look(ppa, *arguments) == (3, [("1.0-1a", None, 3), ("1.0-1b", "jammy", 0)])
    ppa.release("app", "1.0-1a", "noble", files=files_of("1.0-1a"))
    assert look(ppa, *arguments) == (0, [("1.0-1a", "noble", 0), ("1.0-1b", "jammy", 0)])


def test_a_package_that_is_gone_is_not_awaited(ppa):
    for version in ("1.0", "2.0"):
        ppa.release("app", version)
    ppa.delete("app", "2.0")
    assert look(ppa, "app") == (5, [("2.0", "noble", 5)])
    assert look(ppa, "app", "--series=jammy") == (5, [(None, "jammy", 5)])


def test_devel_is_the_development_series(ppa, changes):
    ppa.release("app", "1.0-1", "stonking", files=files_of("1.0-1"))
    assert look(ppa, changes("1.0-1", "devel"), "app=1.0-1/devel") == (0, [("1.0-1", "stonking", 0)] * 2)
    assert look(ppa, "app", "--series=Devel") == (0, [("1.0-1", "stonking", 0)])


def test_a_private_teams_ppa_asks_for_credentials(ppa):
    ppa.control("archive", private=True, private_owner=True)
    for command in ("wait", "show"):
        assert "credentials are needed" in ppaflow(command, ppa.name).refusal()


def test_a_build_that_failed_to_upload_shows_the_upload_log(ppa):
    ppa.upload("app", "1.0")
    ppa.build("app", "1.0", status="FAILEDTOUPLOAD", log="compiled well\n")
    result = ppaflow("wait", ppa.name, "app")
    assert result.code == 1 and "| The upload was rejected." in result.out and "compiled well" not in result.out


CLEAN_UP = f"\n+{'-' * 78}+\n| Cleanup{' ' * 70}|\n+{'-' * 78}+\n\n" + "Purging\n" * 50 + "Finished at 1\n"
UNMET = "The following packages have unmet dependencies:\n sbuild-build-depends : Depends: libx (>= 2)\n"


@pytest.mark.parametrize(
    ("log", "last"),
    [
        ("Get:1\n" * 50 + UNMET + "solver\n" * 50 + CLEAN_UP, " sbuild-build-depends : Depends: libx (>= 2)"),
        ("Get:1\n" * 50 + "E: Unable to locate package libx\n" + CLEAN_UP, "E: Unable to locate package libx"),
        (f"dpkg-buildpackage: info\n{UNMET}a\nb\nerror\n---\nBuild finished at 1\n\nFinished\n{CLEAN_UP}", "error"),
        ("one\r\ntwo\r\n", "two"),
    ],
    ids=["unmet", "unknown", "a test that runs apt", "cut short"],
)
def test_the_excerpt_shows_the_cause_and_not_the_clean_up(log, last):
    assert excerpt(log, 2)[1] == last


def test_a_base_version_or_a_glob_is_awaited_in_each_series(ppa):
    for series in ("jammy", "noble"):
        ppa.release("app", f"2.6-1+{series}1", series)
    ppa.release("app", "2.7-1+jammy1", "jammy")
    behind = [("2.7-1+jammy1", "jammy", 0), ("2.7-1", "noble", 3), ("2.7-1+jammy1", "jammy", 0), ("2.*", "noble", 3)]
    assert look(ppa, "app=2.7-1", "app=2.*", "app=2.*+jammy1") == (3, [*behind, ("2.7-1+jammy1", "jammy", 0)])
    assert look(ppa, "app=2.6-1") == (5, [("2.6-1+jammy1", "jammy", 5), ("2.6-1+noble1", "noble", 0)])
    ppa.release("app", "2.7-1", "noble")
    assert look(ppa, "app=2.7-1") == (0, [("2.7-1", "noble", 0)])
    assert look(ppa, "app=2.7-1", "--series=jammy,noble") == (0, [("2.7-1+jammy1", "jammy", 0), ("2.7-1", "noble", 0)])


def test_promote_and_rollback_take_the_same_forms(ppa):
    for version in ("1.0", "2.0", "2.1"):
        for series in ("jammy", "noble"):
            ppa.release("app", f"{version}+{series}1", series)
    ppa.simulator.archive(stable := f"{ppa.name}-stable")
    copies = ppaflow("promote", ppa.name, "app=2.0", "--to", stable, "--dry-run", "--force", "-o", "json").json[
        "copies"
    ]
    assert [each["version"] for each in copies] == ["2.0+jammy1", "2.0+noble1"]
    for _repeat in range(2):
        result = ppaflow("rollback", ppa.name, "app=2.*", "-y", "--no-wait", "-o", "json", PPAFLOW_CREDENTIALS=OWNER)
        steps = [(each["delete"], each["restore"]) for each in result.json["steps"]]
        assert steps == [(["2.1+jammy1"], "2.0+jammy1"), (["2.1+noble1"], "2.0+noble1")]


def test_without_a_package_it_waits_for_the_whole_ppa(ppa):
    assert look(ppa) == (3, [(None, None, 3)])
    for number in range(12):
        ppa.release(f"p{number}", "1.0", date=f"2026-01-{2 * number + 1:02}T00:00:00+00:00")
    ppa.upload("late", "1.0")
    ppa.upload("broken", "1.0")
    ppa.build("broken", "1.0", status="FAILEDTOBUILD")
    ppa.control("stats")
    assert look(ppa)[0] == 1 and ppa.stats()["api_requests"] <= 6
    with started("wait", ppa.name, "--exclude=bro*", "--interval=1s") as wait:
        said = read_until(wait.stdout, "late 1.0 noble amd64: queued")
        ppa.build("late", "1.0")
        ppa.publish()
        said += read_until(wait.stdout, "and 9 more.")
        assert wait.wait() == 0 and "p7" not in said


def test_a_series_that_is_named_is_never_passed_over(ppa):
    ppa.release("app", "1.0~jammy1", "jammy")
    both = "--series=jammy,noble"
    assert look(ppa, both) == (3, [("1.0~jammy1", "jammy", 0), (None, "noble", 3)])
    assert look(ppa, "app=1.0~jammy1", both) == (3, [("1.0~jammy1", "jammy", 0), ("1.0~jammy1", "noble", 3)])
    ppa.release("app", "1.0~noble1")
    assert look(ppa, "app=1.0~jammy1", "app=1.0~noble1", both)[0] == 0


def test_arch_that_nothing_is_built_for_is_refused_and_the_rest_is_left_out(ppa):
    ppa.release("app", "1.0")
    assert "built for amd64, not arm64" in ppaflow("wait", ppa.name, "--arch=arm64").refusal()
    assert "arm* leaves nothing" in ppaflow("wait", ppa.name, "app", "--arch=arm*").refusal()
    ppa.upload("boot", "1.0", architectures=["riscv64"])
    ppa.build("boot", "1.0", architecture="riscv64", status="FAILEDTOBUILD")
    assert look(ppa, "--arch=!riscv64") == (0, [("1.0", "noble", 0)])
    copied = ppaflow("promote", ppa.name, "--all", "--arch=!riscv64", "--to-series=resolute", "--dry-run")
    assert "--exclude boot" in copied.refusal(1)


def test_the_last_line_has_the_cause_and_for_a_whole_ppa_the_way_round(ppa):
    assert ppaflow("wait", ppa.name, "--timeout=0").out.endswith(f". {ppa.name} has no packages.\n")
    ppa.upload("app", "1.0")
    ppa.build("app", "1.0", status="MANUALDEPWAIT", dependencies="libx")
    assert ppaflow("wait", ppa.name, "--timeout=0").out.endswith("wait on libx. To go without, add --exclude app.\n")


def test_credentials_in_the_place_of_a_package_are_not_repeated(ppa):
    assert ppaflow("wait", ppa.name, b64encode(OWNER.encode()).decode()).refusal() == TEXT_FOR_A_FILE


def test_a_version_typed_without_its_epoch_gets_it(ppa):
    ppa.release("app", "1:2.0-1")
    result = ppaflow("wait", ppa.name, "app=2.0-1/noble", "-o", "json")
    assert result.code == 3 and result.json["message"].endswith("Did you mean 1:2.0-1?")


def failed(ppa, status="FAILEDTOBUILD"):
    ppa.upload("app", "1.0")
    ppa.build("app", "1.0", status=status, log="flaky\n")


def retry(ppa, times):
    return "wait", ppa.name, "app=1.0", f"--retry={times}", "--until=built", "--interval=1s"


@pytest.mark.parametrize(("status", "code"), [("FULLYBUILT", 0), ("FAILEDTOBUILD", 1)])
def test_retries_are_counted(ppa, status, code):
    failed(ppa)
    # The second loses the answer to its request, which counts all the same.
    ppa.faults(lost_answer_rate=code)
    with started(*retry(ppa, 1), PPAFLOW_CREDENTIALS=OWNER) as wait:
        assert "retry 1 of 1: after Failed to build" in read_until(wait.stdout, "amd64: queued")
        ppa.build("app", "1.0", status=status)
        said = read_until(wait.stdout, "It made 1 retry.")
        assert finished(wait).code == code, said
    assert ppa.stats()["operations"]["retry"] == 1


def test_what_cannot_be_retried_fails_with_the_reason(ppa):
    failed(ppa, "CANCELLED")
    assert "--retry needs --credentials" in ppaflow(*retry(ppa, 2)).refusal()
    result = ppaflow(*retry(ppa, 2), PPAFLOW_CREDENTIALS=OWNER)
    assert result.code == 1 and "Somebody cancelled app 1.0 noble amd64" in result.out
    ppa.build("app", "1.0", status="CHROOTWAIT")
    ppa.simulator.control("token", {"token": "stranger", "role": "outsider"})
    result = ppaflow(*retry(ppa, 2), PPAFLOW_CREDENTIALS=OWNER.replace("owner", "stranger"))
    assert result.code == 1 and "The token may not retry" in result.out
