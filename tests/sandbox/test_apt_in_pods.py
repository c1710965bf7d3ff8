"""Real apt, in a Pod on the node, against the simulator."""

import json

import pytest

from harness.logs import logged_workspace
from ppaflow_sandbox.cluster.debian import import_debian
from ppaflow_sandbox.cluster.isolation import NODE_ADDRESS
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.web import pool

pytestmark = pytest.mark.pods

OWNER = {
    "Authorization": 'OAuth oauth_consumer_key="a", oauth_token="b", oauth_signature_method="PLAINTEXT", '
    'oauth_signature="&"'
}


@pytest.fixture(scope="module")
def simulator(cluster):
    import_debian(cluster)
    with logged_workspace() as workspace:
        yield Simulator(workspace, NODE_ADDRESS).start()


class Machine:
    def __init__(self, kube, simulator):
        self.kube, self.url = kube, simulator.url
        container = {"name": "main", "image": "ubuntu:noble", "command": ["sleep", "inf"]}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "machine"}, "spec": spec})
        kube.kubectl("wait", "--for=condition=Ready", "pod/machine", "--timeout=120s")

    def run(self, script, *arguments):
        return self.kube.kubectl("exec", "machine", "--", "sh", "-ec", script, "sh", *arguments)

    def add(self, name, repository=None):
        api = f"{self.url}/devel/~acme/+archive/ubuntu/{name}"
        key = pool.request("GET", api, fields={"ws.op": "getSigningKeyData"}, headers=OWNER).json()
        source = f"deb [signed-by=/key.asc] {repository or f'{self.url}/ppa/acme/{name}/ubuntu'} noble main"
        self.run('echo "$1" > /key.asc; echo "$2" >> /etc/apt/sources.list; apt-get update --error-on=any', key, source)

    def install(self, *packages):
        self.run('apt-get install --yes "$@" >&2', *packages)


@pytest.fixture
def machine(kube, simulator, eventually):
    eventually(lambda: kube.list("serviceaccounts"))
    return Machine(kube, simulator)


def program(name, says, **more):
    return {"name": name, "files": {"/usr/bin/hello": f"#!/bin/sh\n{says}\n"}, **more}


def test_apt_installs_what_is_sound_and_says_what_is_not(simulator, machine):
    data = {"name": "data", "architecture": "all", "files": {"/usr/share/hello/text": "hi", "/etc/hello.conf": ""}}
    binaries = [
        program("hello", "cat /usr/share/hello/text", control={"Depends": "data"}),
        program("hello-lite", "echo lite", control={"Conflicts": "hello"}),
        program("squatter", "true"),
        {"name": "broken", "scripts": {"postinst": "#!/bin/sh\necho no database; exit 3\n"}},
        data,
    ]
    simulator.archive("ppa:acme/nightly").release("hello", "1:1.0+git~1", binaries=binaries)
    machine.add("nightly")
    assert machine.run("apt-get indextargets --format '$(REPO_URI)'").split() == [
        f"{simulator.url}/ppa/acme/nightly/ubuntu/"
    ]

    with pytest.raises(SandboxError, match="Conflicts: hello"):
        machine.install("hello", "hello-lite")
    machine.install("hello")
    assert machine.run("hello") == "hi"
    assert machine.run("dpkg-query --show --showformat '${Conffiles}' data").split()[0] == "/etc/hello.conf"
    with pytest.raises(SandboxError, match="trying to overwrite '/usr/bin/hello', which is also in package hello"):
        machine.install("squatter")
    with pytest.raises(SandboxError, match=r"(?s)no database.*returned error exit status 3"):
        machine.install("broken")


def test_apt_installs_from_a_private_ppa_and_refuses_a_forged_one(simulator, machine):
    private, forged = simulator.archive("ppa:acme/private"), simulator.archive("ppa:acme/forged")
    private.control("archive", private=True)
    forged.control("archive", index_fault="forged")
    for archive in (private, forged):
        archive.release("hello", "1.0", binaries=[program("hello", "echo secret")])
    form = {"ws.op": "getArchiveSubscriptionURL", "archive": json.dumps("/~acme/+archive/ubuntu/private")}
    answer = pool.request(
        "POST", f"{simulator.url}/devel/~simulated-user", fields=form, headers=OWNER, encode_multipart=False
    )
    machine.add("private", answer.json())
    machine.install("hello")
    assert machine.run("hello") == "secret\n"
    with pytest.raises(SandboxError, match="NO_PUBKEY"):
        machine.add("forged")
