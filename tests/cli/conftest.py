import re

import pytest


@pytest.fixture(autouse=True)
def _no_credentials_of_yours(monkeypatch):
    monkeypatch.delenv("PPAFLOW_CREDENTIALS", raising=False)


@pytest.fixture
def ppa(simulator, request):
    return simulator.archive(f"ppa:acme/{re.sub('[^a-z0-9]+', '-', request.node.name.lower())[5:45].strip('-')}")
