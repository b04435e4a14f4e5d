"""A real browser for the pages' tests, and the checks that every page must pass.

Chromium is used where it is on PATH. Set TEST_BROWSER=firefox-esr to use that instead. Firefox ESR
153 works with Playwright 1.57, but lacks a command that 1.66 sends.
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
def launched(downloads=None):
    """`downloads` is the folder that Firefox saves to."""
    with sync_playwright() as playwright:
        if FIREFOX:
            folder = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
            browser = playwright.firefox.launch(
                executable_path=shutil.which(NAME),
                channel="moz-firefox",
                firefox_user_prefs=folder if downloads else {},
            )
        else:
            browser = playwright.chromium.launch(executable_path=shutil.which(NAME))
        yield browser
        browser.close()


def downloaded(page, button, downloads):
    """Click, and give the name and the content of the PNG that is saved."""
    if not FIREFOX:
        with page.expect_download() as saving:
            page.click(button)
        return saving.value.suggested_filename, saving.value.path().read_bytes()
    page.click(button)  # Firefox does not announce a download
    for _ in range(100):
        for path in downloads.glob("*.png"):
            if b"IEND" in (content := path.read_bytes()):
                return path.name, content
        page.wait_for_timeout(200)
    pytest.fail("Nothing was saved.")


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
