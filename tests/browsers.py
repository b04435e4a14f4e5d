"""A real browser for the pages' tests, and the checks that every page must pass.

Chromium is used where it is on PATH. Set TEST_BROWSER=firefox-esr, or to another Firefox, for that.
"""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

NAME = os.environ.get("TEST_BROWSER", "chromium")
FIREFOX = "firefox" in NAME
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 664}
A4 = {"width": 680, "height": 1009}  # inside the margins

in_a_browser = pytest.mark.skipif(not shutil.which(NAME), reason=f"no {NAME} on PATH")
in_chromium = pytest.mark.skipif(FIREFOX or not shutil.which(NAME), reason="needs Chromium")


@contextmanager
def launched():
    with sync_playwright() as playwright:
        kind = playwright.firefox if FIREFOX else playwright.chromium
        browser = kind.launch(
            executable_path=shutil.which(NAME), channel="moz-firefox" if FIREFOX else None
        )
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, **options):
    """The page at `path`, which must raise no error and fetch nothing."""
    url, faults = path.as_uri(), []
    page = browser.new_page(**{"viewport": LAPTOP} | options)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith((url, "data:", "blob:")) or faults.append(r.url))
    page.goto(url)
    yield page
    page.close()
    assert not faults


def out_of_sight(page):
    """What reaches past the page's right edge, but for the explorer's row of key moments."""
    return page.evaluate(
        """() => [...document.querySelectorAll("body *:not(nav *)")]
            .filter((e) => e.getBoundingClientRect().right > innerWidth + 1)
            .map((e) => e.outerHTML.slice(0, 80))"""
    )


def read_study(path):
    """Check a study's page on a phone and on A4. Give its finding, and all its text."""
    with launched() as browser, opened(browser, path) as page:
        top, parts = 0, ("#question", "#finding", "#certainty")
        for box in (page.locator(part).bounding_box() for part in parts):
            assert top < box["y"] and box["y"] + box["height"] < LAPTOP["height"]
            top = box["y"]
        finding, text = (" ".join(page.inner_text(part).split()) for part in ("#finding", "body"))
        assert "nan" not in text.split() and "None" not in text.split()
        page.set_viewport_size(PHONE)
        assert not out_of_sight(page)
        # Plots are drawn at 200 dots an inch, and their smallest text has 8 points.
        scales = page.eval_on_selector_all("img", "all => all.map(i => i.width / i.naturalWidth)")
        assert scales and min(scales) * 200 * 8 / 72 > 9
        if not FIREFOX:  # which cannot be asked for the print style
            page.emulate_media(media="print")
            page.set_viewport_size(A4)
            assert not out_of_sight(page)
    return finding, text
