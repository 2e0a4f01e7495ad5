"""The Projects tab, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.monitor.nights import FakeRun

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PHONE = {"width": 320, "height": 640}


def open_project(page, server, name):
    page.goto(server.address + "#projects")
    page.get_by_role("link", name=name).press("Enter")


def region(page, name):
    return page.get_by_role("region", name=name)


def bars_in_lane(page, lane):
    """Return the position and size of each bar in one lane of the timeline."""
    bars = region(page, "Timeline").get_by_role("img", name=lane).locator("rect").all()
    return [bar.bounding_box() for bar in bars]


def page_width(page):
    return page.evaluate("document.documentElement.scrollWidth")


def test_a_projects_page_shows_who_did_what_and_when(scratch, page, serve):
    run = FakeRun(scratch, "app", minutes_ago=200).keep_running()
    run.session("claude", 60, "wall", files=["a.py", "b.py"], commits=["1a2b3c4 Parse the file"])
    run.session("codex", 30, "crash", why="it exited with status 1")
    run.wait(90)
    run.session("claude")

    open_project(page, serve(), "~/app")

    expect(region(page, "Timeline").get_by_role("listitem")).to_contain_text(
        [
            "claude #11h 00mhit a usage limit · 2 files · 1 commit",
            "codex #230mit exited with status 1",
            "the 5-hour window is at 96%",
            "claude #320mworking",
        ]
    )
    first_bar, last_bar = bars_in_lane(page, "claude")
    [codex_bar] = bars_in_lane(page, "codex: 30m")
    assert first_bar["x"] < codex_bar["x"] < last_bar["x"]
    assert first_bar["width"] == pytest.approx(2 * codex_bar["width"], rel=0.05)
    expect(region(page, "Commits")).to_contain_text("1a2b3c4 Parse the file")
    expect(region(page, "Handoff")).to_contain_text("- [~] Ask about dates")


def test_the_report_follows_a_run_to_its_end(scratch, page, serve):
    run = FakeRun(scratch, "app", minutes_ago=20).keep_running()
    run.session("claude", 5)
    open_project(page, serve(), "~/app")
    expect(region(page, "Report")).to_contain_text("working")

    run.hand_off("## Blocked\nWhich date format?")
    run.session("claude", 5, denials=[{"what": "npm test", "remedy": "--allowedTools npm"}])
    run.end("blocked", "The agent needs an answer.")

    for text in ("blocked", "needs an answer", "Which date format?", "--allowedTools npm", "tower loop"):
        expect(region(page, "Report")).to_contain_text(text)


def test_a_run_resumed_days_later_has_a_drawing_for_each_stretch(scratch, page, serve):
    run = FakeRun(scratch, "app", minutes_ago=3000)
    run.session("codex", 60)
    run.end("stopped")
    run.at += 2900 * 60
    run.session("claude", 30)
    run.wait(120)
    run.keep_running()

    open_project(page, serve(), "~/app")

    expect(region(page, "Report")).to_contain_text("waiting until")
    expect(region(page, "Timeline").get_by_role("list")).to_contain_text(["claude #2", "codex #1"])
    expect(region(page, "Timeline").locator(".planned")).to_have_count(1)


def test_what_people_and_models_wrote_stays_text_and_fits_a_phone(scratch, page, serve):
    text = MARKUP + "x" * 300
    run = FakeRun(scratch, "<i>app", task=text, handoff=f"- [ ] {text}\n## Blocked\n{text}", minutes_ago=9)
    run.session(text, 5, why=text, files=[text], commits=[text], denials=[{"what": text, "remedy": text}])
    run.end("blocked", text)
    page.set_viewport_size(PHONE)

    open_project(page, serve(), "~/<i>app")

    for name in ("Report", "Timeline", "Checklist", "Commits", "Files changed", "Handoff"):
        expect(region(page, name)).to_contain_text(MARKUP)
    assert page.locator("main :is(img, b, i)").count() == 0
    assert page_width(page) <= PHONE["width"]

    page.get_by_role("link", name="All projects").click()

    expect(page.get_by_role("listitem")).to_contain_text([MARKUP])
    assert page_width(page) <= PHONE["width"]


def test_a_damaged_or_unknown_project_is_explained(scratch, page, serve):
    FakeRun(scratch, "sound", minutes_ago=5).session("claude")
    damaged = FakeRun(scratch, "damaged")
    scratch.write(damaged.store.record, "{")
    address = serve().address

    page.goto(address + "#projects")
    expect(page.get_by_role("listitem")).to_contain_text(["died", "run.json is damaged"])
    expect(page.get_by_text("In all: 1 open, 1 parked, 2 closed")).to_be_visible()

    page.goto(address + "#projects/nothing")
    expect(page.get_by_role("alert")).to_have_text("No loop has run in such a project.")
