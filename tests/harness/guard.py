"""Keeps every test away from the real Launchpad and Ubuntu, and from the user's own cache and clusters."""

import os
import signal
import socket
import uuid

import pytest

from ppaflow_sandbox.services import launchpad_settings

NO_PUBLIC_CAS = {"SSL_CERT_FILE": os.devnull}
"""Each Launchpad client would spend 20 ms on loading them. Tests that may download a program need them."""


@pytest.fixture(scope="session", autouse=True)
def _nothing_real(tmp_path_factory):
    with socket.socket() as dead_end, pytest.MonkeyPatch.context() as patch:
        # Bound but not listening: the port is ours, and refuses every connection.
        dead_end.bind(("127.0.0.1", 0))
        for name, value in launchpad_settings(f"http://127.0.0.1:{dead_end.getsockname()[1]}").items():
            patch.setenv(name, value)
        patch.setenv("PPAFLOW_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
        patch.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "this-test-asked-for-no-cluster"))
        for name in [name for name in os.environ if name.startswith("KUBERNETES_")]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def _only_the_sandbox(request, monkeypatch, tmp_path_factory):
    """Lead the test, and the commands that it runs, to the simulator and the cluster that it asked for."""
    env = {"PPAFLOW_CACHE_DIR": str(tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4()}")}
    if "simulator" in request.fixturenames:
        # A directory may have a fixture of its own under this name.
        env |= getattr(request.getfixturevalue("simulator"), "settings", {})
    if "cluster" in request.fixturenames:
        env |= request.getfixturevalue("cluster").env
    for name, value in env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def no_public_cas(monkeypatch):
    for name, value in NO_PUBLIC_CAS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_reaches_children():
    """A shell starts a background job with SIGINT ignored, and every child would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
