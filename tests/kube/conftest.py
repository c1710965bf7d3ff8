import os

import pytest

from kube.parts import Server, write_kubeconfig


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.fixture
def use(tmp_path, monkeypatch):
    return lambda cluster, user: monkeypatch.setenv("KUBECONFIG", write_kubeconfig(tmp_path / "config", cluster, user))
