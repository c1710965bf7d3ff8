from harness.apt import Apt, needs_apt
from harness.records import only
from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.waiting import eventually


@needs_apt
def test_a_plugin_waits_for_its_host_both_go_and_a_rollback_lasts(ppaflow, simulator, tmp_path):
    nightly, stable = simulator.archive("ppa:acme/plugins"), simulator.archive("ppa:acme/plugins-stable")
    promote = {"name": "promote", "when": "Published", "promote": {"archive": stable.name}}
    subscription = ppaflow.subscribe("plugins", [promote], sweepInterval="5s")

    def release(package, version, **control):
        nightly.release(package, version, binaries=[{"name": package, "control": control}])

    def status(package, version):
        return only(subscription.runs(package=package, version=version))["status"]

    def promoted(*releases):
        stable.publish()
        assert [status(*each)["phase"] for each in releases] == ["Succeeded"] * len(releases)
        return True

    def installed(machine):
        return Apt(tmp_path / machine, f"{simulator.url}/ppa/acme/plugins-stable/ubuntu").install("plugin")

    release("host", "1.0", Provides="host-abi-1")
    release("plugin", "1.0", Depends="host-abi-1")
    eventually(lambda: promoted(("host", "1.0"), ("plugin", "1.0")), 180)

    release("plugin", "2.0", Depends="host-abi-2")
    eventually(lambda: status("plugin", "2.0")["reason"] == "Uninstallable", 120)
    assert "plugin 2.0 needs host-abi-2" in status("plugin", "2.0")["message"]
    stable.publish()
    assert installed("first") == {"host": "1.0", "plugin": "1.0"}

    release("host", "2.0", Provides="host-abi-2")
    eventually(lambda: promoted(("host", "2.0"), ("plugin", "2.0")), 180)
    assert installed("second") == {"host": "2.0", "plugin": "2.0"}

    login = f"PPAFLOW_CREDENTIALS='{credentials_file('token')}'"
    ppaflow.shell(f"{login} ppaflow rollback {stable.name} host=2.0 plugin=2.0 --yes --no-wait")
    stable.publish()
    assert installed("third") == {"host": "1.0", "plugin": "1.0"}

    # A later promotion shows that the operator has looked at both PPAs since.
    release("tool", "1.0", Depends="plugin")
    eventually(lambda: promoted(("tool", "1.0")), 180)
    assert installed("fourth") == {"host": "1.0", "plugin": "1.0"}
