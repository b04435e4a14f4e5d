"""The explorer, driven in a real browser."""

import base64
import re

import cv2
import numpy as np
import pytest
from browsers import (
    A4,
    LAPTOP,
    PHONE,
    downloaded,
    in_a_browser,
    in_chromium,
    launched,
    opened,
    out_of_sight,
)
from playwright.sync_api import expect
from toys import random_agent

import analysis
from analysis.drawing.overlays import PALETTES, Scale, overlay

pytestmark = in_a_browser
NAME = '</script><img src=x onerror="alert(1)">'
START, STEPS = 5, 70


@pytest.fixture(scope="module")
def recording():
    """The two agents' best actions always differ, but it matters at three steps only."""
    first = random_agent("breakout", fire_at_start=True)
    first.name = NAME
    agents = [first, random_agent("breakout", kind="a2c", seed=1)]
    options = {"start": START, "method": "jacobian,gradcam", "stakes_every": 35}
    with analysis.record(agents, STEPS, **options) as recorded:
        own, other = (np.tile(row, (STEPS, 1)) for row in ([0.1, 0, 0, -1], [0, 0, 0.1, -5]))
        own[[10, 40], 0], other[60, 2] = (3.2, 5.1), 9
        recorded.spool.write("advantage_stream", 0, own)
        recorded.spool.write("advantage_stream_2", 0, other)
        recorded.spool.write("actions", 10, np.array([3]))
        recorded.spool.write("stakes", 35, np.array([1.25]))
        yield recorded


@pytest.fixture(scope="module")
def path(recording, tmp_path_factory):
    return analysis.render(recording, tmp_path_factory.mktemp("explorer") / "a page.html")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with launched(downloads) as browser:
        yield browser


@pytest.fixture
def page(browser, path):
    with opened(browser, path) as page:
        shows(page, 0)
        yield page


def shows(page, step, method="jacobian"):
    expect(page.locator("body")).to_have_attribute("data-drawn", f"{step} {method}")


def place(page, step):
    """The point of the timeline that stands for a step."""
    track = page.locator("#track").bounding_box()
    return track["x"] + track["width"] * (step + 0.5) / STEPS, track["y"] + 20


def seek(page, step, method="jacobian"):
    page.mouse.click(*place(page, step))
    shows(page, step, method)


def decoded(png):
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def pixels(page, selector):
    url = page.locator(f"canvas{selector}").first.evaluate("canvas => canvas.toDataURL()")
    return decoded(base64.b64decode(url.split(",")[1]))


def test_the_panels_show_the_recording(page, recording):
    seek(page, 66)
    screen, maps = recording["screens"][66], recording["advantage"]
    assert np.array_equal(pixels(page, ".game")[::4, ::4], screen)
    strength = Scale.fit([maps], "jacobian").strength(maps[66])
    expected, plain = (overlay(screen, s, PALETTES["red"], 4) for s in (strength, 0 * strength))
    drawn = pixels(page, ".advantage")
    assert cv2.absdiff(drawn, expected).mean() < cv2.absdiff(plain, expected).mean() / 3
    page.locator("#strength").fill("0")
    page.keyboard.press("m")
    shows(page, 66, "gradcam")
    assert cv2.absdiff(pixels(page, ".advantage"), plain).max() <= 1
    expect(page.locator(".name").first).to_have_text(NAME)
    expect(page.locator("figcaption b").last).to_have_text("POLICY")


def test_the_yellow_bar_is_the_best_action_and_no_bar_is_cut(page):
    for step, advantage in ((10, 3.2), (40, 5.1)):
        seek(page, step)
        best, *_, worst = (bar.bounding_box() for bar in page.locator(".agent-0 .bars i").all())
        assert best["width"] / worst["width"] == pytest.approx(advantage, rel=0.03)
        assert best["width"] <= page.locator(".bars div").first.bounding_box()["width"] / 2 + 1
    seek(page, 10)
    expect(page.locator(".best .full")).to_have_text(["NOOP", "RIGHT"])
    expect(page.locator(".played .full")).to_have_text(["LEFT", "LEFT"])


def test_it_explains_itself_on_the_first_screen_and_on_hover_or_focus(page):
    legend = page.locator("#legend")
    expect(legend).to_be_in_viewport(ratio=1)
    expect(legend.locator(".term")).to_have_text(["Value", "advantage", "Red", "bars"])
    rows = ["Value", "Action gap", "Logit gap", "Stakes", "Reward", "Disagree", "Step"]
    expect(page.locator(".label .term")).to_have_text(rows)
    page.locator(".label .term").nth(3).hover()
    expect(page.locator("#tip")).to_contain_text("the best outcome less the mean one")
    page.mouse.move(0, 0)
    expect(page.locator("#tip")).to_be_hidden()
    told = page.locator(".term").evaluate_all(
        "all => all.map(term => (term.focus(), tip.hidden ? '' : tip.textContent))"
    )
    assert len(told) > 20 and min(map(len, told)) > 30
    page.keyboard.press("Escape")
    expect(page.locator("#tip")).to_be_hidden()


def test_the_address_holds_the_whole_view(page):
    seek(page, 23)
    page.select_option("#method", "gradcam")
    page.select_option("#speed", "3")
    page.locator("#strength").fill("1.5")
    page.keyboard.press("m")
    page.keyboard.press("m")
    view = "#step=28&method=gradcam&overlay=1.5&speed=3&agent=1"
    page.wait_for_function("view => location.hash === view", arg=view)
    before = pixels(page, ".advantage")
    page.reload()
    shows(page, 23, "gradcam")
    assert np.array_equal(pixels(page, ".advantage"), before) and page.input_value("#speed") == "3"
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => window.copied = text }")
    page.click("#link")
    assert page.evaluate("copied").endswith("a%20page.html" + view)
    page.click("#play")
    page.wait_for_function("location.hash.startsWith('#step=74&')")
    page.evaluate("location.hash = '#step=9&method=unknown&overlay=x'")
    shows(page, 4)
    assert float(page.input_value("#strength")) == 1


def test_keys_and_buttons(page, recording):
    for key, step in [("ArrowRight", 1), ("Shift+ArrowRight", 16), ("ArrowLeft", 15), ("End", 69)]:
        page.keyboard.press(key)
        shows(page, step)
    page.click("#back")
    shows(page, 68)
    page.focus("#method")
    page.select_option("#method", "gradcam")
    page.keyboard.press("Space")
    shows(page, 69, "gradcam")
    expect(page.locator("#play")).to_have_text("Play")
    page.get_by_text("Life lost").first.click()
    shows(page, int((recording["lives"] < recording["lives"][0]).argmax()), "gradcam")


def test_the_timeline_has_an_axis_and_a_readout_and_only_its_track_seeks(page, recording):
    seek(page, 15)
    for mark in (page.locator("#cursor"), page.locator("#axis").get_by_text("20", exact=True)):
        box = mark.bounding_box()
        assert box["x"] + box["width"] / 2 == pytest.approx(place(page, 15)[0], abs=1)
    page.mouse.move(*place(page, 40))
    value = f"{recording['value_stream'][40]:.2f}".replace("-", "−")
    readout = [re.compile(f"^{value}"), "5.100", "0.10", "1.25", "0", "yes", "45"]
    expect(page.locator(".label output")).to_have_text(readout)
    page.locator(".label .term").first.click()
    expect(page.locator("#step")).to_have_text("20")
    shows(page, 15)


def test_disagreements_are_counted_and_stepped_through(page):
    expect(page.locator("#count")).to_have_text("3 disagreements")
    expect(page.locator("mark").last).to_be_hidden()
    for button, step in [("next", 10), ("next", 40), ("previous", 10), ("previous", 60)]:
        page.click(f"#{button}")
        shows(page, step)
    expect(page.locator("#count")).to_have_text("Disagreement 3 of 3")
    expect(page.locator("mark").last).to_be_visible()


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_nothing_moves_from_step_to_step(page, size):
    page.set_viewport_size(size)
    layouts = page.evaluate(
        """() => [...Array(70).keys()].map((step) => {
            step % 2 ? play() : pause();
            show(step);
            const boxes = $$("button, select, input, canvas, #track, .bars div, footer");
            return boxes.map((box) => Object.values(box.getBoundingClientRect().toJSON()));
        })"""
    )
    assert np.ptp(layouts, axis=0).max() < 0.1


def test_the_saved_picture_is_a_slide_of_this_moment(page, downloads):
    seek(page, 66)
    page.evaluate(
        """() => {
            const text = CanvasRenderingContext2D.prototype, write = text.fillText;
            window.written = [];
            text.fillText = function (...all) { written.push(all[0]); write.apply(this, all) };
        }"""
    )
    name, content = downloaded(page, "#save", downloads)
    slide = decoded(content)
    assert name == "breakout-step-71-jacobian.png" and slide.shape == (1080, 1920, 3)
    labels = {"Breakout, step 71", f"{NAME} plays", "VALUE", "ADVANTAGE", "POLICY", "0.100"}
    assert labels <= set(page.evaluate("written"))
    panel = cv2.resize(pixels(page, ".advantage"), (226, 297))
    assert cv2.matchTemplate(slide[:540, :900], panel, cv2.TM_CCOEFF_NORMED).max() > 0.9


def test_a_phone_shows_the_pictures_and_the_controls_on_one_screen(page):
    page.set_viewport_size(PHONE)
    page.select_option("#agent", "2")
    expect(page.locator(".viewer").first).to_be_hidden()
    parts = ["#legend", ".viewer.shown", "#controls", "#timeline", "#bookmarks"]
    boxes = [page.locator(part).bounding_box() for part in parts]
    edges = [edge for box in boxes for edge in (box["y"], box["y"] + box["height"])]
    assert edges == sorted(edges) and edges[-1] <= PHONE["height"]
    assert not out_of_sight(page)


@in_chromium
def test_a_finger_seeks_by_tapping_or_dragging_but_never_by_scrolling(browser, path):
    with opened(browser, path, viewport=PHONE, has_touch=True) as page:
        screen = page.context.new_cdp_session(page)

        def swipe(step, across, down):
            x, y = place(page, step)
            for part in range(6):
                points = [{"x": x + across * part / 5, "y": y + down * part / 5}]
                kind = "touchMove" if part else "touchStart"
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            return page.get_attribute("#track", "aria-valuenow")

        assert swipe(30, 0, 0) == "35"
        assert swipe(20, place(page, 50)[0] - place(page, 20)[0], 0) == "55"
        assert swipe(10, 12, -80) == "55"


@in_chromium
def test_long_questions_and_all_agents_print_whole(browser, tmp_path):
    agents = [random_agent("seaquest", seed=seed) for seed in range(3)]
    asked = {"action": "DOWNRIGHTFIRE", "versus": "DOWNLEFTFIRE"}
    path = analysis.saliency_video(agents, tmp_path / "a.html", steps=1, stakes_every=0, **asked)
    with opened(browser, path) as page:
        for media, size in (("screen", LAPTOP), ("screen", PHONE), ("print", A4)):
            page.emulate_media(media=media)
            page.set_viewport_size(size)
            caption = page.locator(".advantage-note").first
            expect(caption).to_have_text("DOWNRIGHTFIRE vs DOWNLEFTFIRE")
            assert caption.evaluate("e => e.scrollWidth <= e.clientWidth")
            assert not out_of_sight(page)
        expect(page.locator("canvas:visible")).to_have_count(9)
