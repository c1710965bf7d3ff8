"""The board in real Chromium, on a real API server."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from board.records import Records, busy_week, hours_ago, store
from cli.command import ppaflow, read_until, started
from harness.fixtures import scratch_namespace
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.subscription import job_stage

pytestmark = pytest.mark.usefixtures("simulator")
expect.set_options(timeout=60_000)

CONTRAST = """() => {
  const rgb = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => rgb(colour).slice(0, 3).map((c) => c / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const ground = (e) => (rgb(getComputedStyle(e).backgroundColor)[3] === 0 ? ground(e.parentElement) : e);
  return Math.min(...[...document.querySelectorAll("body *")]
    .filter((e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
    .map((e) => light(getComputedStyle(e).color) / light(getComputedStyle(ground(e)).backgroundColor))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, the policy is broken, or anything is asked of another host."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda r: re.match(r"http://127\.0\.0\.1:|file:|data:", r.url) or faults.append(r.url))
        yield page
    assert not faults


@contextmanager
def board(kube, port=0, **env):
    arguments = ("board", "-n", kube.namespace, "--kubeconfig", kube.kubeconfig, "--port", port)
    with started(*arguments, program=PPAFLOW, **env) as process:
        yield re.search(r"http://\S+", read_until(process.stdout, "http://"))[0]
        process.terminate()
        assert (process.wait(60), process.stderr.read()) == (0, "")


@pytest.fixture(scope="module")
def week(cluster, simulator, request):
    """A board that no test changes."""
    with scratch_namespace(cluster, request) as kube:
        store(kube, *busy_week().objects)
        with board(kube, **simulator.settings) as kube.board:
            yield kube


def packages(page):
    return page.locator(".chain tbody tr:visible th")


def test_by_keyboard_alone_from_a_failure_to_its_release(page, week):
    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("(e) => e === document.activeElement"):
                assert target.evaluate("(e) => getComputedStyle(e).outlineStyle") == "solid"
                return page.keyboard.press("Enter")
        raise AssertionError("Tab never leads there.")

    page.goto(week.board)
    assert page.title() == "(2) ppaflow board"
    tab_to(page.locator("#approvals button.copy"))
    expect(page.get_by_role("status")).to_have_text("Copied.")
    (run,) = week.list("stageruns", fields="status.reason=AwaitingApproval")
    command = f"ppaflow approve {run['metadata']['name']} -n {week.namespace} --kubeconfig {week.kubeconfig}"
    assert page.evaluate("navigator.clipboard.readText()") == command

    tab_to(page.get_by_role("link", name="install of acme-agent"))
    expect(page.get_by_role("heading", level=1)).to_have_text("acme-agent 2.4.0")
    expect(page.locator(".grid tbody td .marks")).to_have_text(
        ["Published install: Succeeded", "Published install: Failed"] * 2
    )
    expect(page.locator(".node").first).to_have_text("install Failed 2 of 4")
    expect(page.locator(".edge")).to_have_count(3)
    tab_to(page.locator(".node").first)
    expect(page.locator(".stage:target")).to_contain_text("Unable to correct problems")
    expect(page.locator("#timeline a[href$='noble-arm64/log.txt.gz']")).to_have_count(1)


def test_a_filter_is_a_link_that_can_be_shared(page, week):
    page.goto(week.board)
    until = page.get_by_role("row", name="acme-server").locator("time")
    expect(until).to_contain_text(f"{hours_ago(-40 - 9):%H:%M} GMT+9")
    page.keyboard.press("/")
    page.keyboard.type("SOAKING stable")
    expect(packages(page)).to_have_text(["acme-server"])
    expect(page.locator("#person")).to_be_hidden()
    page.get_by_role("searchbox").fill("acme-")
    page.get_by_label("Needs a person").check()
    shared = page.url
    page.goto("about:blank")
    page.goto(shared)
    expect(packages(page)).to_have_text(["acme-agent", "acme-cli"])
    page.get_by_role("searchbox").fill("nonesuch")
    expect(page.locator("#no-match")).to_be_visible()


@pytest.mark.parametrize(("width", "scheme"), [(320, "light"), (800, "dark"), (1400, "light")])
def test_it_fits_and_can_be_read_without_colour(page, week, width, scheme):
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    page.goto(week.board)
    for url in (week.board, week.board + page.locator("#failures h3 a").get_attribute("href")):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CONTRAST) >= 4.5
        looks = "(all) => all.map((e) => [getComputedStyle(e, '::before').maskImage, getComputedStyle(e).color])"
        shapes = {tuple(each) for each in page.locator(".state").evaluate_all(looks)}
        assert len({shape for shape, _ in shapes} - {"none"}) == len(shapes) > 3


def test_a_change_arrives_and_leaves_focus_scroll_filter_and_selection_alone(page, kube):
    records = Records()
    for number in range(20):
        records.group("to-stable", records.upload(f"keep{number:02}", "1"), "Waiting", "AwaitingApproval")
    store(kube, *records.objects)
    with board(kube) as url:
        page.goto(f"{url}?q=keep")
        row = page.get_by_role("row", name="keep10")
        row.evaluate("(e) => e.scrollIntoView()")
        row.get_by_role("link").first.focus()
        row.evaluate("(e) => getSelection().selectAllChildren(e.firstElementChild)")
        state = (
            "(e) => [e.contains(document.activeElement), Math.round(e.getBoundingClientRect().y), `${getSelection()}`]"
        )
        before = row.evaluate(state)
        assert (before[0], before[2]) == (True, "keep10")

        known = len(records.objects)
        records.upload("filtered-out", "1")
        records.install(records.upload("keep-above", "1"), "Failed", "JobFailed", "It broke.")
        records.upload("keep10", "2", amd64={"state": "Currently building"})
        store(kube, *records.objects[known:])
        kube.delete("stageruns", records.objects[3].name)
        expect(row).to_contain_text("Building")
        expect(page.locator("#approvals > li")).to_have_count(19)
        expect(page.locator("#failures")).to_contain_text("It broke.")
        after = row.evaluate(state)
        assert (after[0], after[2]) == (True, "keep10") and abs(after[1] - before[1]) <= 2
        expect(packages(page)).to_have_count(21)

        page.get_by_role("searchbox").fill("")
        expect(page.locator("#approvals > li:visible")).to_have_count(4)
        page.get_by_role("button", name="Show all 19 approvals").click()
        kube.delete("stageruns", records.objects[6].name)
        expect(page.locator("#approvals > li:visible")).to_have_count(18)


def test_text_from_launchpad_a_job_or_a_person_stays_text(page, kube):
    text = "\"'></pre></code><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}\u202e"
    records = Records()
    bad = {"state": "Dependency wait", "dependencies": text, "url": "javascript:alert(3)", "log_url": "data:text/html,"}
    keys = records.upload("hello", f"1{text}", series=["noble"], arm64=bad)
    waiver = {"by": text, "reason": text, "passes": ["Frozen"], "at": hours_ago(1)}
    told = {"termination_message": text, "result": "javascript:alert(4)", "spec": {"waivers": [waiver]}}
    records.install(keys, "Failed", "JobFailed", f"{text} 2027-99-99T99:99:99Z", **told)
    store(kube, *records.objects)
    with board(kube) as url:
        page.goto(url)
        for link in (url, url + page.locator("a.version").get_attribute("href")):
            page.goto(link)
            expect(page.locator(".words pre").first).to_have_text(text.replace("\u202e", "\ufffd"))
            assert page.locator("main img, main script, [onerror]").count() == 0
            assert "\u202e" not in page.content()
            assert set(page.locator("a").evaluate_all("(all) => all.map((a) => a.protocol)")) <= {"http:", "https:"}


def test_static_files_work_without_a_server(page, week, tmp_path):
    assert ppaflow("board", "-n", week.namespace, "--output", tmp_path / "site").code == 0
    page.goto(f"{(tmp_path / 'site/index.html').as_uri()}?q=acme-cli")
    expect(packages(page)).to_have_text(["acme-cli"])
    expect(page.locator("#pulse")).to_contain_text("Written")
    page.get_by_role("link", name="to-stable of acme-cli").click()
    expect(page.locator(".node.s-approve")).to_have_css("display", "flex")
    assert page.request.get(f"{week.board}releases/{page.url.rpartition('/')[2]}").ok


def test_it_says_when_the_cluster_or_the_board_stops_answering_and_carries_on(page):
    with ControlPlane(controllers=False) as plane:
        records, port = Records(), plane.workspace.free_port()
        store(plane.kube, *records.objects)
        with board(plane.kube, port) as url:
            page.goto(url)
            plane.apiserver.pause()
            expect(page.locator("#fault")).to_contain_text("The cluster is not answering")
            assert page.title().startswith("Out of date")
            plane.apiserver.kill()
            plane.apiserver.start()
            records.upload("hello", "1")
            store(plane.kube, *records.objects[1:])
            expect(packages(page)).to_have_text(["hello"])
            expect(page.locator("#pulse")).to_have_text("Live")
        expect(page.get_by_text("The board is not answering")).to_be_visible()
        with board(plane.kube, port):
            expect(page.get_by_text("The board is not answering")).to_be_hidden()


def test_the_commands_that_it_shows_move_a_real_release(page, stack, simulator):
    def run_command(card, *more):
        words = card.locator("code").inner_text().replace("''", "").split()
        assert ppaflow(*words[1:], *more).code == 0

    stages = [job_stage("ship", "SourceAccepted", "sleep 600", soak="2d", approval="Manual")]
    nightly = stack.subscribe("nightly", stages)
    with board(stack.kube) as url:
        page.goto(url)
        nightly.deliver(nightly.ppa.upload("hello", "1.0"))
        expect(page.locator("#waits")).to_contain_text("It soaks for 2d")
        run_command(page.locator("#waits"), "a security fix")
        expect(page.locator("#approvals")).to_contain_text("waived Soaking: a security fix.")
        run_command(page.locator("#approvals"))
        expect(page.locator("#person")).to_contain_text("Nothing does")

        stack.operator.stop()
        simulator.control("stats", {})
        page.locator("a.version").click()
        expect(page.locator("#timeline")).to_contain_text("approved by admin")
        assert simulator.stats()["api_requests"] == 0
        stack.operator.start()
        run_command(page.locator(".finding > .command"))
        expect(page.locator(".node")).to_contain_text("Cancelled")
