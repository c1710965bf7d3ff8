import random
import shlex

import pytest

from cli.command import OWNER, finished, on_terminal, ppaflow, read_until, started


@pytest.fixture
def stable(simulator, ppa):
    simulator.faults(copy_delay_ms=0)
    return simulator.archive(f"{ppa.name}-stable")


@pytest.fixture
def promote(ppa, stable):
    def run(*arguments):
        return ppaflow("promote", ppa.name, "--to", stable.name, "--timeout=0", *arguments, PPAFLOW_CREDENTIALS=OWNER)

    return run


def release(ppa, package, version, series="noble", architectures=("amd64",), **control):
    ppa.release(package, version, series, architectures, binaries=[{"name": package, "control": control}])


def copies(ppa):
    return ppa.stats()["operations"].get("copyPackage", 0)


def carry_out(command, ppa):
    """Runs a printed command to its end, with the publisher's help."""
    program, *arguments = shlex.split(command)
    assert program == "ppaflow"
    for _ in range(4):
        if (result := ppaflow(*arguments, PPAFLOW_CREDENTIALS=OWNER)).code != 4:
            break
        ppa.publish()
    assert result.code == 0, result
    return result


def landed(result):
    return [f"{copy['package']} {copy['toSeries']}" for copy in result.json["copies"]]


def test_a_hold_prints_a_command_that_works(ppa, stable, promote):
    release(ppa, "host", "2.0", Provides="host-abi-2")
    release(ppa, "addon", "2.0", Depends="host-abi-2")
    assert promote("addon", "--dry-run").code == 6
    held = promote("addon")
    assert (held.code, copies(stable)) == (6, 0)
    assert f"addon 2.0 needs host-abi-2, which {stable.name} and noble lack." in held.out
    command = held.out.splitlines()[-1]
    assert command.endswith(" addon host=2.0")
    assert landed(carry_out(f"{command} --dry-run -o json", stable)) == ["host noble", "addon noble"]
    assert f"Published in {stable.name}: 2 copies." in carry_out(command, stable).out


def test_the_command_names_a_series_where_the_version_alone_would_take_more(ppa, stable, promote):
    release(ppa, "host", "2.0")
    ppa.copy(ppa.name, "host", "2.0", to_series="questing")
    release(ppa, "addon", "2.0", Depends="host")
    command = promote("addon", "-o", "json").json["command"]
    assert command.endswith(" host=2.0/noble")
    assert sorted(landed(carry_out(command, stable))) == ["addon noble", "host noble"]


def test_assume_force_and_arch(ppa, stable, promote):
    release(ppa, "driver", "1.0", architectures=("amd64", "arm64"), Depends="cuda-runtime")
    held = promote("driver", "--dry-run")
    assert held.code == 6 and "--assume" in held.out
    assert promote("driver", "--dry-run", "--assume=cuda-*").code == 0

    release(stable, "cuda-runtime", "12")
    assert [promote("driver", "--dry-run", f"--arch={each}").code for each in ("amd64", "arm*", "!arm64")] == [0, 6, 0]
    assert "Did you mean arm64?" in promote("driver", "--arch=amr64").refusal()

    forced = promote("driver", "--force", "--no-wait")
    assert (forced.code, copies(stable)) == (0, 1) and "not checked" in forced.out


@pytest.mark.parametrize("what", ["--all", "data"])
def test_a_mistyped_architecture_does_not_pass_for_a_check(ppa, promote, what):
    ppa.release("data", "1.0", binaries=[{"name": "data", "architecture": "all", "control": {"Depends": "nothing"}}])
    assert "amr64" in promote(what, "--dry-run", "--arch=amr64").refusal()


def test_all_takes_each_series_newest_or_says_what_to_leave_out(ppa, stable, promote):
    release(ppa, "hello", "0.9", "jammy")
    for package, depends in (("hello", ""), ("lonely", "nothing"), ("its-friend", "lonely")):
        release(ppa, package, "1.0", **{"Depends": depends} if depends else {})
    ppa.upload("unbuilt", "1.0")
    assert "add --exclude unbuilt" in promote("--all").refusal(1)
    held = promote("--all", "--exclude=un*", "-o", "json")
    assert (held.code, copies(stable)) == (6, 0)
    assert held.json["command"].endswith("--exclude its-friend,lonely")
    assert landed(carry_out(held.json["command"], stable)) == ["hello jammy", "hello noble"]
    assert "either" in promote("--all", "hello").refusal() and "either" in promote().refusal()


def test_only_naming_the_version_undoes_a_rollback(ppa, stable, promote):
    release(ppa, "other", "1.0")
    for version in ("1.0", "2.0"):
        release(ppa, "hello", version)
        carry_out(f"ppaflow promote {ppa.name} --all --to {stable.name} --timeout=0", stable)
    carry_out(f"ppaflow rollback {stable.name} hello=2.0 --yes --timeout=0", stable)
    before = copies(stable)
    for arguments, code in ((["--all"], 0), (["hello"], 1), (["hello", "other=1.0"], 0)):
        result = promote(*arguments)
        assert (result.code, copies(stable)) == (code, before)
        assert "hello 2.0 was deleted" in result.out.splitlines()[-1]
    assert (promote("hello=2.0", "--no-wait").code, copies(stable)) == (0, before + 1)


def test_an_unreadable_index_is_never_safe(ppa, stable, promote):
    release(ppa, "hello", "1.0")
    stable.control("archive", index_fault="error")
    assert "unknown" in promote("hello", "--dry-run").refusal(1)
    waited = promote("hello")
    assert (waited.code, copies(stable)) == (4, 0) and "unknown" in waited.out.splitlines()[-1]


def test_after_a_dropped_member_it_prints_an_undo_that_works(ppa, stable, promote):
    for version in ("1.0", "2.0"):
        release(ppa, "host", version)
        release(ppa, "addon", version, Depends=f"host (= {version})")
        if version == "1.0":
            carry_out(f"ppaflow promote {ppa.name} --all --to {stable.name} --timeout=0", stable)
    stable.faults(copy_delay_ms=2000)
    command = ("promote", ppa.name, "host", "addon", "--to", stable.name, "--timeout=5s", "--interval=1s", "-o", "json")
    with started(*command, PPAFLOW_CREDENTIALS=OWNER) as running:
        read_until(running.stderr, "addon 2.0 noble")
        stable.upload("addon", "9")
        stopped = finished(running)
    stable.delete("addon", "9")
    assert stopped.code in (1, 4) and "not published yet: host 2.0 in noble." in stopped.json["message"]
    assert "but not there: addon 2.0 in noble." in stopped.json["message"]
    stable.faults(copy_delay_ms=0)
    undone = carry_out(f"{stopped.json['command']} --yes --timeout=0", stable)
    assert f"Published in {stable.name} again: host 1.0 in noble." in undone.out


def test_a_download_shows_progress_once(ppa, stable, promote, simulator):
    dice = random.Random(1)
    stanza = "Package: p{}\nVersion: 1\nArchitecture: amd64\nSHA256: {}\n\n"
    release(ppa, "hello", "1.0", "jammy")
    for on_screen in (False, True):
        simulator.ubuntu("".join(stanza.format(n, dice.randbytes(32).hex()) for n in range(5000)), "jammy")
        if on_screen:
            assert "Downloading" in on_terminal("promote", ppa.name, "hello", "--to", stable.name, "--dry-run").out
        else:
            first = promote("hello", "--dry-run", "-o", "json")
            assert first.json["exitCode"] == 0 and "100% of" in first.err
    assert "Downloading" not in promote("hello", "--dry-run").err


def binary(name, architecture=None, **control):
    return {"name": name, "control": control} | ({"architecture": architecture} if architecture else {})


@pytest.mark.parametrize(("own", "other"), [([binary("tool")], "arm64"), ([], "i386")], ids=["arm64", "i386"])
def test_an_all_binary_breaks_no_other(ppa, stable, promote, own, other):
    stable.release("tool", "1.0", binaries=[*own, binary("tool-data", "all")])
    release(stable, "app", "1.0", architectures=(other,), Depends="tool-data (<< 2)")
    ppa.release("tool", "2.0", binaries=[*own, binary("tool-data", "all")])
    assert promote("tool", "--dry-run").code == 6


def test_an_all_binary_need_not_install_where_its_source_is_not_built(ppa, stable, promote):
    release(stable, "app", "1.0", architectures=("arm64",))
    ppa.release("tool", "2.0", binaries=[binary("tool-bin"), binary("tool", "all", Depends="tool-bin")])
    assert promote("tool", "--dry-run").code == 0


def test_a_binary_that_was_dropped_earlier_holds_no_later_version(ppa, stable, promote):
    stable.release("foo", "1.0", binaries=[binary("libfoo1")])
    stable.release("foo", "2.0", binaries=[binary("libfoo2")])
    release(stable, "app", "1.0", Depends="libfoo1")
    ppa.release("foo", "2.1", binaries=[binary("libfoo2")])
    assert promote("foo", "--dry-run").code == 0


@pytest.mark.parametrize("partner", ["deleted", "half built", "rolled back"])
def test_no_command_names_a_partner(ppa, stable, promote, partner):
    ppa.upload("host", "2.0", architectures=("amd64", "arm64"))
    ppa.build("host", "2.0")
    ppa.build("host", "2.0", architecture="arm64", status="FAILEDTOBUILD" if partner == "half built" else "FULLYBUILT")
    release(ppa, "addon", "2.0", Depends="host (>= 2)")
    if partner == "deleted":
        ppa.delete("host", "2.0")
    elif partner == "rolled back":
        release(stable, "host", "1.0")
        ppa.copy(stable.name, "host", "2.0")
        stable.publish()
        carry_out(f"ppaflow rollback {stable.name} host=2.0 --yes --timeout=0", stable)
    result = promote("addon", "--dry-run", "-o", "json")
    assert (result.code, result.json.get("command")) == (6, None)


def test_control_fields_stay_text(ppa, stable, promote):
    release(ppa, "addon", "2.0", Depends="a:\x1b[31m[/bold], ${shlibs:Depends}")
    result = promote("addon", "--dry-run")
    assert result.code == 6 and "\x1b" not in result.out + result.err
