import re
import shutil
import subprocess
import time

from playwright.sync_api import expect

from tests.support.usage import record


def test_the_empty_page_says_what_to_do_and_fills_in_by_itself(page, serve):
    page.goto(serve().address)
    claude = page.get_by_role("region", name="Claude")
    expect(claude).to_contain_text("UNKNOWN")
    expect(claude).to_contain_text("tower install")
    expect(page.get_by_role("meter")).to_have_count(0)

    record(five_hour=(62.9, 3600))

    expect(claude.get_by_role("meter", name="5-hour use")).to_have_text("62%")
    expect(page).to_have_title("Claude 62% · Tower")


def test_without_the_server_it_says_so_keeps_counting_down_and_lets_a_window_reset(page, serve):
    record(five_hour=(62, 3600), seven_day=(40, 9000))
    served = serve()
    page.goto(served.address)
    countdown = page.locator(".countdown").first
    expect(countdown).to_have_text(re.compile(r"\d+m \d\ds"))

    served.process.terminate()

    assert served.process.wait() == 0
    expect(page.get_by_role("alert")).to_contain_text("lost the server")
    expect(countdown).not_to_have_text(countdown.inner_text())
    page.clock.set_fixed_time(time.time() + 3700)
    expect(page.get_by_text("window has reset")).to_be_visible()
    expect(page.get_by_role("meter")).to_have_text(["40%"])

    serve(served.port)
    expect(page.get_by_role("alert")).to_contain_text("no valid token")


def test_the_history_is_charted_even_after_a_reboot(scratch, page, serve):
    record(five_hour=(20, -3600), ago=9000)
    record(five_hour=(91, -3600), ago=7200)
    record(five_hour=(5, 3600), ago=60)
    shutil.rmtree(scratch.state)

    page.goto(serve().address)

    chart = page.get_by_role("img", name="5-hour use over the last 24 hours, peaking at 91%")
    expect(chart.locator(".line")).to_have_count(2)  # It breaks at the reset.


def test_the_keyboard_reaches_every_tab(scratch, page, serve):
    scratch.fake("copilot", "import sys; print(flush=True); sys.stdin.read()")
    scratch.start("copilot", "my secret prompt", stdin=subprocess.PIPE).stdout.readline()
    page.goto(serve().address)
    expect(page.get_by_role("tab", selected=True)).to_have_text("Usage Limits")

    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    agents = page.get_by_role("tabpanel", name="Agents")
    expect(agents).to_contain_text("1 of 11 installed")
    expect(agents.get_by_role("listitem").filter(has_text="Copilot CLI")).to_contain_text(
        str(scratch.project)
    )
    assert "secret" not in page.content()

    page.keyboard.press("End")
    expect(page.get_by_role("tabpanel", name="Projects")).to_contain_text("tower loop")


def test_it_follows_the_colour_scheme_and_fits_a_phone(page, serve):
    record(five_hour=(62, 3600), seven_day=(40, 90000))
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(serve().address)
    expect(page.get_by_role("meter")).to_have_count(2)

    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
