"""The explorer, driven in a real browser."""

import base64
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from toys import random_agent

import analysis
from analysis.drawing.overlays import PALETTES, Scale, overlay

CHROMIUM = shutil.which("chromium")
in_a_browser = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
NAME = '</script><img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def recording():
    first = random_agent("breakout", fire_at_start=True)
    second = random_agent("breakout", kind="a2c", seed=1)
    second.network.policy.output.bias.data[0] += 50
    first.name = NAME
    with analysis.record([first, second], 70, start=5, method="jacobian,gradcam") as recorded:
        yield recorded


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, recording, tmp_path):
    url = analysis.render(recording, tmp_path / "a page.html").as_uri()
    page, faults = browser.new_page(offline=True, viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
    page.goto(url)
    shows(page, 0)
    yield page
    page.close()
    assert not faults


def shows(page, step, method="jacobian"):
    expect(page.locator("body")).to_have_attribute("data-drawn", f"{step} {method}")


def pixels(page, selector):
    url = page.locator(selector).first.evaluate("canvas => canvas.toDataURL()")
    png = np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8)
    return cv2.imdecode(png, cv2.IMREAD_COLOR)[..., ::-1].astype(int)


@in_a_browser
def test_the_panels_show_the_recording(page, recording):
    page.locator("#scrub").fill("66")
    shows(page, 66)
    screen, maps = recording["screens"][66], recording["advantage"]
    assert np.array_equal(pixels(page, ".game")[::4, ::4], screen)
    strength = Scale.fit([maps], "jacobian").strength(maps[66])
    expected, plain = (overlay(screen, s, PALETTES["red"], 4) for s in (strength, 0 * strength))
    assert (
        abs(pixels(page, ".advantage") - expected).mean()
        < abs(plain.astype(int) - expected).mean() / 3
    )
    page.locator("#strength").fill("0")
    page.keyboard.press("m")
    shows(page, 66, "gradcam")
    assert abs(pixels(page, ".advantage") - plain).max() <= 1
    chosen = recording.clip.action_names[recording["actions"][66]]
    expect(page.locator(".chosen span").first).to_have_text(chosen)
    expect(page.locator(".name").first).to_have_text(NAME)
    expect(page.locator("figcaption").last).to_have_text("POLICY")


@in_a_browser
def test_keys_mouse_and_links(page, recording):
    for key, step in [("ArrowRight", 1), ("Shift+ArrowRight", 16), ("ArrowLeft", 15), ("End", 69)]:
        page.keyboard.press(key)
        shows(page, step)
    page.click("#back")
    shows(page, 68)
    page.keyboard.press("Space")
    shows(page, 69)
    expect(page.locator("#play")).to_have_text("Play")
    width = page.locator("#timeline").bounding_box()["width"]
    page.click("#timeline", position={"x": 78 + (width - 80) * 23 / 69, "y": 20})
    shows(page, 23)
    page.select_option("#method", "gradcam")
    page.click("#link")
    assert page.url.endswith("#step=28&method=gradcam")
    page.reload()
    shows(page, 23, "gradcam")
    page.get_by_text("Life lost").first.click()
    shows(page, int((recording["lives"] < recording["lives"][0]).argmax()), "gradcam")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")


@in_a_browser
def test_disagreements_are_marked_and_a_phone_needs_no_sideways_scroll(page, recording):
    first, second = (
        recording[name].argmax(1) for name in ("advantage_stream", "advantage_stream_2")
    )
    page.click("#disagreement")
    shows(page, 1 + int((first != second)[1:].argmax()))
    expect(page.locator("mark").last).to_be_visible()
    expect(page.locator("mark").first).to_be_hidden()
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
