import pytest

from ppaflow.base.proxies import proxy_for

PROXY = "http://proxy.example.com:3128"
pytestmark = pytest.mark.usefixtures("no_proxies")


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "https://10.96.0.1", False),
        ("10.96.0.0/12", "https://10.96.0.1:443", True),
        ("10.96.0.1/12", "https://10.97.0.1", True),
        ("10.96.0.0/12", "https://10.112.0.1", False),
        ("10.96.0.1", "https://10.96.0.1:6443", True),
        ("0.1", "https://10.96.0.1", False),
        ("10.96.0.1:6443", "https://10.96.0.1:6443", True),
        ("10.96.0.1:6443", "https://10.96.0.1", False),
        ("10.0.0.0/8,fd00::/108", "https://[fd00::1]:443", True),
        ("fd00::/108", "https://10.96.0.1", False),
        ("fd00::1", "https://[fd00:0::1]", True),
        ("[fd00::1]:443", "https://[fd00::1]", True),
        ("example.org", "https://example.org", True),
        ("example.org", "https://api.Example.org./x", True),
        ("example.org", "https://badexample.org", False),
        ("a.test, .EXAMPLE.org", "https://api.example.org", True),
        ("*.example.org", "https://api.example.org", True),
        ("example.org:8443", "https://example.org", False),
        ("10.0.0.0/8", "https://example.org", False),
        (",.,:,10.0.0.0/99,[", "https://example.org", False),
        ("a.test,*", "https://example.org", True),
        ("*", "https://10.96.0.1", True),
        ("", "https://localhost:6443", True),
        ("", "https://127.0.0.2", True),
        ("", "https://[::1]", True),
    ],
)
def test_exceptions(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (None if direct else PROXY)


def test_each_scheme_has_its_own_setting_in_either_case(monkeypatch):
    monkeypatch.setenv("http_proxy", "proxy.example.com:3128")
    assert proxy_for("http://example.org") == PROXY
    assert proxy_for("https://example.org") is None
