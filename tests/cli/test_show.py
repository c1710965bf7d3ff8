import re

import pytest

from cli.command import OWNER, on_terminal, ppaflow

EVERY = ["amd64", "arm64", "armhf", "ppc64el", "riscv64", "s390x"]


def fill(ppa):
    ppa.release(
        "app", "1.0~n", architectures=["amd64", "arm64"], binaries=["app-bin", {"name": "d", "architecture": "all"}]
    )
    ppa.release("app", "1.0~j", "jammy")
    ppa.release("app", "1.0~f", "focal")
    ppa.release("docs", "3", architectures=["all"])
    ppa.upload("app", "2.0~n", architectures=EVERY)
    for architecture, status in zip(EVERY, ["FULLYBUILT", "FAILEDTOBUILD", "MANUALDEPWAIT", "BUILDING"], strict=False):
        ppa.build("app", "2.0~n", architecture=architecture, status=status)
    ppa.build("app", "2.0~n", architecture="s390x", status="CANCELLED")


EXPECTED = [
    ("app", "1.0~f", "listed", {"amd64": "listed"}),
    ("app", "1.0~j", "listed", {"amd64": "listed"}),
    ("app", "1.0~n", "listed", {"amd64": "listed", "arm64": "listed"}),
    (
        "app",
        "2.0~n",
        "failed",
        dict(zip(EVERY, ["built", "failed", "dependency wait", "building", "queued", "cancelled"], strict=True)),
    ),
    ("docs", "3", "listed", {"all": "listed"}),
]


def shown(*arguments, **env):
    releases = ppaflow("show", *arguments, "-o", "json", **env).json["archives"][0]["releases"]
    return [(each["package"], each["version"], each["state"], each["architectures"]) for each in releases]


def widest(text):
    return max(map(len, re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", text).splitlines()))


def test_it_shows_each_release_by_architecture(ppa):
    fill(ppa)
    assert shown(ppa.name) == EXPECTED
    assert shown(ppa.name, "--package=!docs", "--series=24.04", "--arch=riscv*") == [
        ("app", "2.0~n", "queued", {"riscv64": "queued"})
    ]
    lines = [line.split() for line in ppaflow("show", ppa.name).out.splitlines()]
    assert lines[0] == ["PACKAGE", "SERIES", "VERSION", "STATE", "all", *EVERY]
    assert lines[3] == ["app", "noble", "1.0~n", "listed", "-", "listed", "listed", *"----"]
    assert "has no packages that match. Did you mean docs?" in ppaflow("show", ppa.name, "--package=dosc").out


def test_500_packages_cost_a_handful_of_requests(ppa):
    sources = [{"archive": ppa.name, "package": f"p{n}", "version": "1", "series": "noble"} for n in range(500)]
    ppa.simulator.control("upload", [each | {"architectures": EVERY[:2]} for each in sources])
    ppa.simulator.control(
        "build", [s | {"architecture": a, "status": "FULLYBUILT"} for s in sources for a in EVERY[:2]]
    )
    ppa.publish()
    ppa.control("stats")
    assert [each[2:] for each in shown(ppa.name)] == [("listed", dict.fromkeys(EVERY[:2], "listed"))] * 500
    assert ppa.stats()["api_requests"] <= 6
    fill(ppa)
    assert shown(ppa.name)[:5] == EXPECTED


def test_several_ppas_stand_side_by_side(ppa):
    stable = ppa.simulator.archive(f"{ppa.name}-stable")
    ppa.release("app", "1.0")
    ppa.copy(stable.name, "app", "1.0")
    stable.publish()
    ppa.release("new", "1.0")
    ppa.upload("app", "2.0")
    rows = [re.split(r"  +", line) for line in ppaflow("show", ppa.name, stable.name).out.splitlines()]
    assert rows[1:3] == [["app", "noble", "1.0, 2.0 (queued: amd64)", "1.0"], ["new", "noble", "1.0", "-"]]


@pytest.mark.parametrize("name", ["short", "long" * 18])
def test_it_fits_a_terminal(ppa, name):
    ppa = ppa.simulator.archive(f"ppa:acme/{name[:5]}")
    fill(ppa)
    ppa.release(name, "1:15~++20220628042203+b941857b40ed")
    for archives in ([ppa.name], [ppa.name, ppa.simulator.archive("ppa:other/stable").name]):
        text = on_terminal("show", *archives).out
        assert widest(text) <= 80 and name in text and "failed" in text, text
        assert ("PACKAGE" in text) == (name == "short"), "it stays a table as long as it can"


def test_an_index_that_cannot_be_read_is_not_taken_for_an_empty_one(ppa):
    ppa.control("archive", private=True)
    ppa.release("app", "1.0")
    assert shown(ppa.name, PPAFLOW_CREDENTIALS=OWNER) == [("app", "1.0", "listed", {"amd64": "listed"})]
    ppa.control("archive", index_fault="garbage")
    result = ppaflow("show", ppa.name, PPAFLOW_CREDENTIALS=OWNER)
    assert result.code == 1 and "is shown only in part" in result.err and "listed" not in result.out
