from cli.command import CREDENTIALS, OWNER, finished, ppaflow, read_until, started


def test_it_copies_once_and_waits_until_the_copy_is_published(ppa, simulator):
    stable = simulator.archive("ppa:acme/stable")
    simulator.faults(copy_delay_ms=0)
    ppa.release("hello", "1.0")
    ppa.release("hello", "2.0")
    command = ("promote", ppa.name, "hello=1.0", "--to", stable.name, "--interval=1s")

    assert "hello 1.0 noble -> ppa:acme/stable noble: Would be copied" in ppaflow(*command, "--dry-run").out
    assert "copyPackage" not in stable.stats()["operations"]

    with started(*command, PPAFLOW_CREDENTIALS=OWNER) as promote:
        read_until(promote.stdout, "Launchpad has queued the copy")
        stable.publish()
        assert finished(promote).code == 0

    again = ppaflow(*command, "-o", "json", PPAFLOW_CREDENTIALS=OWNER)
    assert (again.code, again.json["copies"][0]["message"]) == (0, "It was already there.")
    assert stable.stats()["operations"]["copyPackage"] == 1


def test_it_copies_nothing_that_it_should_not(ppa, simulator, tmp_path):
    target = simulator.archive("ppa:acme/guarded")
    ppa.release("hello", "1.0")
    ppa.upload("unbuilt", "1.0")
    command = ("promote", ppa.name, "hello", "--to", target.name)
    assert "nothing was copied" in ppaflow(*command, "unbuilt", PPAFLOW_CREDENTIALS=OWNER).refusal(1)
    assert "copyPackage" not in target.stats()["operations"]

    simulator.control("token", {"token": "stranger", "role": "outsider"})
    (tmp_path / "token").write_text(CREDENTIALS.format("stranger"))
    refusal = ppaflow(*command, "--credentials", tmp_path / "token").refusal(1)
    assert "no upload rights" in refusal and "s3cret" not in refusal

    target.release("hello", "3.0")
    assert "already has the newer hello 3.0" in ppaflow(*command, "--dry-run").refusal(1)


def test_other_files_under_that_version_fail_at_once(ppa, simulator):
    target = simulator.archive("ppa:acme/twin")
    ppa.release("hello", "1.0")
    target.upload("hello", "1.0", files={"hello_1.0.tar.xz": {"content": "other"}})
    refusal = ppaflow("promote", ppa.name, "hello", "--to", target.name, PPAFLOW_CREDENTIALS=OWNER).refusal(1)
    assert "with other files" in refusal and "Nothing was copied" in refusal


def test_a_timeout_says_what_was_sent_and_a_repeat_goes_on(ppa, simulator):
    target = simulator.archive("ppa:acme/stepwise")
    ppa.release("hello", "1.0")
    command = ("promote", ppa.name, "hello", "--to", target.name, "--to-series=Supported", "--timeout=0")
    first = ppaflow(*command, PPAFLOW_CREDENTIALS=OWNER)
    assert first.code == 4 and "Not sent: hello 1.0 in questing, hello 1.0 in resolute." in first.out
    codes = [target.publish() or ppaflow(*command, PPAFLOW_CREDENTIALS=OWNER).code for _ in range(3)]
    assert (codes, target.stats()["operations"]["copyPackage"]) == ([4, 4, 0], 3)


def test_a_repeat_within_one_ppa_takes_its_own_copy_for_a_copy(ppa):
    ppa.release("hello", "1.0")
    ppa.copy(ppa.name, "hello", "1.0", to_series="questing")
    command = ("promote", ppa.name, "hello", "--to-series=questing", "--timeout=0", "-o", "json")
    early = ppaflow(*command, PPAFLOW_CREDENTIALS=OWNER)
    assert (early.code, [copy["state"] for copy in early.json["copies"]]) == (4, ["Arrived"])
    ppa.publish()
    done = ppaflow(*command, PPAFLOW_CREDENTIALS=OWNER)
    assert (done.code, done.json["copies"][0]["message"]) == (0, "It was already there.")
