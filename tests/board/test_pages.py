"""What the board serves and writes, without a browser."""

import re

import pytest
from aiohttp.test_utils import TestClient, TestServer

from board.records import CANDIDATE, PIPELINE, STABLE, Records, busy_week
from cli.command import ppaflow
from ppaflow.api.run import RunKey
from ppaflow.api.stage import Stage
from ppaflow_cli.commands.board.chains import chains
from ppaflow_cli.commands.board.files import write_pages
from ppaflow_cli.commands.board.graph import lay_out
from ppaflow_cli.commands.board.links import is_web_address
from ppaflow_cli.commands.board.mirror import Mirror
from ppaflow_cli.commands.board.pages import Pages
from ppaflow_cli.commands.board.server import _listener, create_app
from ppaflow_cli.running import Stop
from ppaflow_sandbox.subscription import job_stage


@pytest.fixture
def mirrored(holding):
    async def make(*all_records):
        mirror = Mirror(await holding(*all_records))
        await mirror.load()
        return mirror

    return make


@pytest.fixture
async def served(mirrored):
    mirror = await mirrored(busy_week())
    async with TestClient(TestServer(create_app(mirror))) as client:
        client.kube = mirror.cluster.kube
        yield client


def table(mirror):
    """By chain and package, each cell as its versions, and after > those that are coming."""

    def text(cell):
        coming = (f">{each.version}:{each.marks[0].state}" for each in cell.coming)
        return " ".join([*(each.version for each in cell.present), *coming])

    return {
        " ".join(name.partition("/")[2] for name in chain.archives): {
            row.package: list(map(text, row.cells)) for row in chain.rows
        }
        for chain in chains(mirror.overviews())
    }


async def test_each_package_is_shown_across_the_chain_with_what_is_coming(mirrored):
    assert table(await mirrored(busy_week())) == {
        "nightly candidate stable": {
            "acme-agent": ["2.4.0", "2.3.0 >2.4.0:Blocked", "2.3.0"],
            "acme-cli": ["1.9.0", "1.9.0", "1.8.1 >1.9.0:Approve?"],
            "acme-docs": ["0.9", "0.9", "0.9"],
            "acme-plugins": ["3.1.0 3.0.4", "3.0.4", "3.0.4"],
            "acme-server": ["4.2.0", "4.2.0", "4.1.2 >4.2.0:Soaking"],
        }
    }


async def test_a_followed_destination_shows_its_own_records_and_carries_the_chain_on(mirrored):
    nightly = Records(stages=PIPELINE[:2])
    nightly.in_candidate("hello", "2", hours=5)
    candidate = Records("candidate", [{"name": "ship", "when": "Published", "promote": {"archive": STABLE}}])
    candidate.upload("hello", "1")
    candidate.upload("uploaded-here", "7")
    assert table(await mirrored(candidate, nightly, Records("empty", []))) == {
        "empty": {},
        "nightly candidate stable": {"hello": ["2", "1", ""]},
        "candidate stable": {"uploaded-here": ["7", ""]},
    }


async def test_a_snapshot_is_coming_only_for_the_packages_that_it_changes(mirrored):
    records = Records()
    keys = (*records.in_stable("same", "1", hours=90), *records.in_candidate("new", "2", hours=9))
    records.run(RunKey("to-stable", members=keys), keys, "Waiting", "Frozen")
    assert table(await mirrored(records))["nightly candidate stable"] == {
        "new": ["2", "2", ">2:Frozen"],
        "same": ["1", "1", "1"],
    }


async def test_ppas_and_stages_that_go_in_a_circle_are_still_shown(mirrored):
    back = {"name": "back", "when": "Published", "promote": {"archive": "ppa:acme/nightly"}}
    nightly = Records(stages=[{**back, "needs": ["back", "gone"], "promote": {"archive": CANDIDATE}}])
    nightly.upload("hello", "1")
    pages = Pages(await mirrored(nightly, Records("candidate", [back])), is_live=True)
    assert "hello" in pages.index()
    assert "The subscription is invalid" in await pages.release(next(pages.release_names())[0])


def test_a_stage_stands_right_of_its_needs_and_on_no_other():
    needs = {"a": [], "b": [], "c": ["a", "b"], "d": ["a"], "e": ["a", "c"]}
    stages = [Stage.model_validate(job_stage(name, "Built", needs=theirs)) for name, theirs in needs.items()]
    boxes, edges, *_ = lay_out(stages, {"a": 0, "b": 0, "c": 1, "d": 1, "e": 2})
    assert all(boxes[need].x + boxes[need].width < boxes[name].x for name in needs for need in needs[name])
    assert (len({box[:2] for box in boxes.values()}), len(edges)) == (5, 5)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("127.0.0.1:8642", "LocalHost:9", "localhost", "[::1]:8642")),
        *((host, 403) for host in ("example.test", "localhost.example.test:8642", "a@localhost", "localhost:a", "")),
    ],
)
async def test_it_answers_only_under_a_loopback_name(served, host, status):
    for path in ("/", "/assets/board.js"):
        response = await served.get(path, headers={"Host": host})
        assert response.status == status
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


async def test_it_changes_nothing_and_page_views_cost_the_cluster_one_request(served):
    served.kube.requests.clear()
    index = await served.get("/")
    for link in set(re.findall(r'href="(releases/[^"]+)"', await index.text())):
        assert (await served.get(link)).status == 200
    assert [(each.method, each.resource.kind) for each in served.kube.requests] == [("GET", "ConfigMap")]
    assert (await served.get("/", headers={"If-None-Match": index.headers["ETag"]})).status == 304
    assert (await served.post("/")).status == 405
    missing = await served.get("/releases/pruned.html")
    assert (missing.status, "No such release" in await missing.text()) == (404, True)


def test_only_web_addresses_become_links():
    assert all(map(is_web_address, ["https://launchpad.net/~a/+build/1", "http://127.0.0.1:1"]))
    assert not any(
        map(is_web_address, ["javascript:alert(1)//https://a", " https://a", "//a", "job/a", "data:,", None])
    )


async def test_static_files_replace_an_earlier_board_and_nothing_else(mirrored, tmp_path):
    await write_pages(Pages(await mirrored(busy_week()), is_live=False), tmp_path)
    links = re.findall(r'(?:href|src)="((?:releases|assets)/[^"]+)"', (tmp_path / "index.html").read_text())
    assert len(links) > 10 and all((tmp_path / link).is_file() for link in links)
    (tmp_path / "releases/mine.html").write_text("mine")
    await write_pages(pages := Pages(await mirrored(Records()), is_live=False), tmp_path)
    assert [each.name for each in (tmp_path / "releases").iterdir()] == ["mine.html"]
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(Stop, match="is not a board's"):
        await write_pages(pages, tmp_path)


def test_it_listens_on_loopback_and_says_if_the_port_is_taken():
    with _listener(0) as taken:
        address, port = taken.getsockname()
        assert address == "127.0.0.1"
        assert f"port {port}: Address already in use" in ppaflow("board", "--port", port).refusal()
    assert "not both" in ppaflow("board", "--port=1", "--output=site").refusal()
