import pytest
from playwright.sync_api import expect

from tests.monitor.nights import Night
from tower.project import journal

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def open_project(page, serve, name):
    page.goto(serve().address + "#projects")
    page.get_by_role("link", name=name).press("Enter")
    return page.get_by_role("region", name="Report"), page.get_by_role("region", name="Timeline")


def test_the_timeline_shows_who_did_what_and_follows_the_run(scratch, page, serve):
    night = Night(scratch, "app", minutes_ago=200).keep_running()
    night.session("claude", 60, "wall", files=["a.py", "b.py"], commits=["1a2b3c4 Parse the file"])
    night.session("codex", 30, "crash", why="it exited with status 1").wait(90).session("claude")

    report, timeline = open_project(page, serve, "~/app")

    expect(timeline.get_by_role("listitem")).to_contain_text(
        [
            "claude #11h 00mhit a usage limit · 2 files · 1 commit",
            "codex #230mit exited with status 1",
            "the 5-hour window is at 96%",
            "claude #320mworking",
        ]
    )
    first, last = (
        it.bounding_box() for it in timeline.get_by_role("img", name="claude").locator("rect").all()
    )
    codex = timeline.get_by_role("img", name="codex: 30m").locator("rect").bounding_box()
    assert first["x"] < codex["x"] < last["x"]
    assert first["width"] == pytest.approx(2 * codex["width"], rel=0.05)
    expect(page.get_by_role("region", name="Commits")).to_contain_text("1a2b3c4 Parse the file")
    expect(page.get_by_role("region", name="Handoff")).to_contain_text("- [~] Ask about dates")

    night.hand_off("## Blocked\nWhich date format?")
    night.note(journal.SESSION_ENDED, denials=[{"what": "npm test", "remedy": "--allowedTools npm"}])
    night.end("blocked", "The agent needs an answer.")

    for said in ("blocked", "needs an answer", "Which date format?", "--allowedTools npm", "tower loop"):
        expect(report).to_contain_text(said)


def test_a_run_resumed_days_later_has_a_drawing_for_each_night(scratch, page, serve):
    night = Night(scratch, "app", minutes_ago=3000).session("codex", 60).end("stopped")
    night.at += 2900 * 60
    night.session("claude", 30).wait(120).keep_running()

    report, timeline = open_project(page, serve, "~/app")

    expect(report).to_contain_text("waiting until")
    expect(timeline.get_by_role("list")).to_contain_text(["claude #2", "codex #1"])
    expect(timeline.locator(".planned")).to_have_count(1)


def test_what_people_and_models_wrote_stays_text_and_fits_a_phone(scratch, page, serve):
    said = MARKUP + "x" * 300
    night = Night(scratch, "<i>app", said, f"- [ ] {said}\n## Blocked\n{said}", minutes_ago=9)
    night.session(said, 5, why=said, files=[said], commits=[said], denials=[{"what": said, "remedy": said}])
    night.end("blocked", said)
    page.set_viewport_size({"width": 320, "height": 640})

    open_project(page, serve, "~/<i>app")

    for region in ("Report", "Timeline", "Checklist", "Commits", "Files changed", "Handoff"):
        expect(page.get_by_role("region", name=region)).to_contain_text(MARKUP)
    assert page.locator("main :is(img, b, i)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.get_by_role("link", name="All projects").click()
    expect(page.get_by_role("listitem")).to_contain_text([MARKUP])
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_damaged_or_unknown_project_is_explained(scratch, page, serve):
    Night(scratch, "sound", minutes_ago=5).session("claude")
    scratch.write(Night(scratch, "spoilt").place.record, "{")
    address = serve().address

    page.goto(address + "#projects")
    expect(page.get_by_role("listitem")).to_contain_text(["died", "run.json is damaged"])
    expect(page.get_by_text("In all: 1 open, 1 parked, 2 closed")).to_be_visible()

    page.goto(address + "#projects/nothing")
    expect(page.get_by_role("alert")).to_have_text("No loop has run in such a project.")
