import asyncio
import hashlib
import re
import signal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from cli.command import finished, on_terminal, ppaflow, read_until, started
from ppaflow_sandbox.services import launchpad_settings


def changes_file(directory, dsc):
    path = directory / "hello_1.0_source.changes"
    sums = f" {hashlib.sha256(dsc).hexdigest()} 1 hello_1.0.dsc\n {'0' * 64} 1 hello_1.0_source.buildinfo\n"
    path.write_text(f"Source: hello\nVersion: 1.0\nDistribution: noble\nChecksums-Sha256:\n{sums}")
    return path


def test_it_follows_an_upload_through_an_outage_until_apt_sees_it(ppa):
    with started("wait", ppa.name, "hello=1.0", "--series=24.04", "--arch=!riscv64", "--interval=1s") as wait:
        said = read_until(wait.stdout, "Not in the PPA yet")
        ppa.faults(error_rate=1)
        ppa.upload("hello", "1.0", architectures=["amd64", "riscv64"])
        ppa.build("hello", "1.0")
        ppa.publish(indexes=False)
        said += read_until(wait.stdout, "answered 503")
        ppa.faults(error_rate=0)
        said += read_until(wait.stdout, "The apt index does not list amd64")
        assert wait.poll() is None
        ppa.publish()
        said += read_until(wait.stdout, f"Published in {ppa.name}: hello 1.0 noble")
        assert wait.wait() == 0
    changes = [line[9:] for line in said.splitlines()]
    assert len(changes) == len(set(changes)) and "riscv64" not in said


def test_a_changes_file_passes_only_for_its_own_upload_and_within_six_requests(ppa, tmp_path):
    ppa.upload("hello", "1.0", files={"hello_1.0.dsc": {"content": "ours"}})
    ppa.build("hello", "1.0")
    ppa.publish()
    result = ppaflow("wait", ppa.name, changes_file(tmp_path, b"ours"), "-o", "json")
    assert (result.code, result.json["releases"][0]["reason"]) == (0, "Installable")
    assert ppa.stats()["api_requests"] + 1 <= 6, "the list of series is counted for no archive"
    result = ppaflow("wait", ppa.name, changes_file(tmp_path, b"a later upload"))
    assert result.code == 1 and "its hello_1.0.dsc is not the one in" in result.out


def test_a_failure_shows_the_end_of_the_log_as_mere_text(ppa):
    log = (
        "early\n" * 50
        + "\x1b[31m[bold]error\x1b]0;title\x07\n::error::x\n-----\nBuild finished at 1\n"
        + "purge\n" * 99
    )
    ppa.upload("hello", "1.0", architectures=["amd64", "arm64"])
    ppa.build("hello", "1.0", status="FAILEDTOBUILD", log=log)
    ppa.build("hello", "1.0", architecture="arm64", status="MANUALDEPWAIT", dependencies="libx\x1b[2J")
    result = on_terminal("wait", ppa.name, "hello", "--log-lines=2", NO_COLOR="1")
    assert result.code == 1
    assert re.search(r"hello 1.0 noble +failed +dependency wait", result.out)
    assert "| [bold]error" in result.out and "\n| ::error::x\n" in result.out
    assert not re.search(r"early|purge|\x07|\x1b(\]|\[2J|\[3\dm)", result.out)


def test_each_package_gets_its_own_outcome(ppa):
    ppa.release("old", "1.0")
    ppa.release("old", "2.0-1")
    ppa.release("moved", "1.0", "resolute")
    ppa.upload("slow", "1.0")
    ppa.upload("acme-source", "1.0", binaries=["acme"])
    ppa.build("acme-source", "1.0")
    ppa.publish()
    expected = {
        "old": (0, "The apt index lists amd64"),
        "old=1.0": (5, "Superseded"),
        "old=2.0": (3, "Did you mean 2.0-1?"),
        "moved=1.0": (3, "waiting for noble, found in resolute"),
        "slow": (4, "Needs building"),
        "slwo": (3, "Did you mean slow?"),
        "acme": (3, "name its source, acme-source"),
    }
    result = ppaflow("wait", ppa.name, *expected, "--series=noble", "-o", "json")
    assert result.code == 5
    for (code, words), found in zip(expected.values(), result.json["releases"], strict=True):
        assert (found["exitCode"], words in found["message"]) == (code, True), found


def test_many_packages_cost_few_requests(ppa):
    for number in range(20):
        ppa.release(f"p{number}", "1.0")
    result = ppaflow("wait", ppa.name, *(f"p{n}" + "=1.0" * (n % 2) for n in range(20)), "-o", "json")
    assert (result.code, len(result.json["releases"])) == (0, 20)
    assert ppa.stats()["api_requests"] <= 6


def outcomes(ppa, *arguments):
    result = ppaflow("wait", ppa.name, *arguments, "--timeout=0", "-o", "json")
    return result.code, {each["series"]: each["exitCode"] for each in result.json["releases"]}


def test_without_a_version_it_awaits_each_series_of_the_previous_release(ppa):
    ppa.release("app", "1.0~f", "focal")
    ppa.release("app", "2.6~j", "jammy")
    ppa.release("app", "2.6~n", "noble")
    ppa.release("app", "2.7~j", "jammy")
    assert outcomes(ppa, "app") == outcomes(ppa, "app", "--series=jammy,noble") == (3, {"jammy": 0, "noble": 3})
    assert outcomes(ppa, "app", "--series=noble") == (0, {"noble": 0})
    refused = ppaflow("promote", ppa.name, "app", "--to-series=resolute", "--dry-run")
    assert refused.code == 3 and "jammy has 2.7~j, and noble has 2.6~n" in " ".join(refused.err.split())
    ppa.upload("app", "2.7~n", "noble")
    ppa.build("app", "2.7~n", "noble", status="FAILEDTOBUILD")
    ppa.publish()
    assert outcomes(ppa, "app") == (1, {"jammy": 0, "noble": 1})
    ppa.delete("app", "2.7~n", "noble")
    assert outcomes(ppa, "app") == (0, {"jammy": 0})
    ppa.delete("app", "2.7~j", "jammy")
    assert outcomes(ppa, "app", "--series=jammy") == (5, {"jammy": 5})


def test_an_unknown_scheme_passes_only_with_its_suffix(ppa):
    ppa.upload("app", "1.0~mine1", "jammy")
    ppa.build("app", "1.0~mine1", "jammy", status="FAILEDTOBUILD")
    ppa.release("app", "1.0~mine2", "noble")
    assert outcomes(ppa, "app") == (1, {"jammy": 1, "noble": 0})
    ppa.release("app", "2.0~mine1", "jammy")
    ppa.release("app", "2.0~mine2", "noble")
    result = ppaflow("wait", ppa.name, "app", "--timeout=0")
    assert result.code == 3 and "--series-suffix" in result.out
    assert outcomes(ppa, "app", "--series-suffix=~mine*") == (0, {"jammy": 0, "noble": 0})
    assert "--series-suffix would make one release" in ppaflow("wait", ppa.name, "app", "--series-suffix=*").refusal()


def test_among_many_packages_a_late_series_is_told_from_one_left_behind(ppa):
    names = [f"p{number}" for number in range(8)]
    for name in names:
        ppa.release(name, "2.0~noble1")
    ppa.release("p0", "1.0~jammy1", "jammy")
    ppa.release("p1", "2.0~jammy1", "jammy")
    for name in ("p0", "p1"):
        ppa.release(name, "3.0~noble1")
    result = ppaflow("wait", ppa.name, *names, "--timeout=0", "-o", "json")
    assert [(each["package"], each["series"]) for each in result.json["releases"] if each["exitCode"]] == [
        ("p1", "jammy")
    ]
    assert ppa.stats()["api_requests"] <= 8
    with started("wait", ppa.name, *names, "--interval=1s") as wait:
        read_until(wait.stdout, "noble has 3.0~noble1, and jammy has 2.0~jammy1")
        ppa.release("p1", "3.0~jammy1", "jammy")
        read_until(wait.stdout, "Published in")
        assert wait.wait() == 0


def test_the_two_timeouts_and_an_earlier_goal(ppa):
    ppa.upload("hello", "1.0")
    assert ppaflow("wait", ppa.name, "hello", "--timeout=0.2s", "--appear-timeout=0").code == 4
    assert ppaflow("wait", ppa.name, "hello=2.0", "--appear-timeout=0.2s").code == 3
    ppa.build("hello", "1.0")
    assert ppaflow("wait", ppa.name, "hello", "--until=built").code == 0


def test_mistyped_names_are_refused_at_once(ppa):
    ppa.upload("hello", "1.0", architectures=["amd64", "arm64"])
    assert "Did you mean noble?" in ppaflow("wait", ppa.name, "hello", "--series=nobel").refusal()
    assert "Did you mean arm64?" in ppaflow("wait", ppa.name, "hello", "--arch=arm46").refusal()


def test_ctrl_c_ends_it_quietly(ppa):
    with started("wait", ppa.name, "hello") as wait:
        read_until(wait.stdout, "Not in the PPA yet")
        wait.send_signal(signal.SIGINT)
        assert finished(wait) == (130, "", "")


async def test_a_mistyped_ppa_gets_its_owners_nearest():
    async def ppas(_):
        return web.json_response({"entries": [{"name": "stable"}, {"name": "nightly"}]})

    # The simulator does not list a person's PPAs.
    app = web.Application()
    app.router.add_get("/devel/~acme/ppas", ppas)
    async with TestServer(app) as server:
        settings = launchpad_settings(f"http://127.0.0.1:{server.port}")
        result = await asyncio.to_thread(ppaflow, "wait", "ppa:acme/nightyl", "hello=1.0", **settings)
    assert re.fullmatch(r"Launchpad has no ppa:acme/nightyl\..* Did you mean ppa:acme/nightly\?", result.refusal())


@pytest.mark.parametrize("arguments", [("--arch=all",), ("--arch=s390x", "--until=accepted")])
def test_a_whole_ppa_with_nothing_for_the_architecture_says_so(ppa, arguments):
    ppa.release("hello", "1.0")
    result = ppaflow("wait", ppa.name, *arguments, "--timeout=0")
    assert result.code == 3 and "has no packages that match" in result.out


def test_a_whole_ppa_takes_each_series_as_it_is(ppa):
    ppa.release("app", "1.0~jammy1", "jammy")
    ppa.release("app", "1.0~noble1")
    ppa.release("app", "2.0~noble1")
    assert outcomes(ppa) == (0, {"jammy": 0, "noble": 0})
    assert outcomes(ppa, "app") == (3, {"jammy": 3, "noble": 0})
