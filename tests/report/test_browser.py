import shutil

import pytest
from playwright.sync_api import sync_playwright

from fdnn_neuro import FDNNDecoder, check_cohort

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture
def visit(tmp_path):
    """Return a function that opens a page, and fail the test on any request or error."""
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("request", lambda r: r.url.startswith(("data:", "file:")) or faults.append(r.url))
        page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
        page.on("pageerror", faults.append)

        def open_page(html):
            (tmp_path / "page.html").write_text(html, encoding="utf-8")
            page.goto((tmp_path / "page.html").as_uri())
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield open_page
    assert not faults


def test_the_slice_browser_and_the_viewer(study, visit):
    page = visit(str(study.generate_report()))
    shown, profile = page.locator(".browser section:visible h3"), page.locator(".profile")
    assert shown.inner_text() == "The slice z = 34 mm"
    profile.click(position={"x": 700, "y": 0.8 * profile.bounding_box()["height"]})
    assert shown.inner_text() == "The slice z = −32 mm"
    page.locator(".browser input").press("ArrowRight")
    assert shown.inner_text() == "The slice z = 34 mm"

    peak, readout = study.peaks.query("map == 'volume'").iloc[0], page.locator(".viewer output")
    place, value = readout.inner_text().replace("−", "-").split(" mm: about ")
    assert place == f"x = {peak['x']:g}, y = {peak['y']:g}, z = {peak['z']:g}"
    assert float(value) == pytest.approx(peak["pattern"], rel=0.02)
    page.locator(".panes canvas").nth(2).click(position={"x": 80, "y": 100})  # left and in front
    assert readout.inner_text().startswith("x = −") and "y = −" not in readout.inner_text()


def test_the_browser_works_inside_a_notebook(study, visit):
    frame = visit("<meta charset=utf-8>" + study.generate_report()._repr_html_()).frames[1]
    frame.locator(".browser input").press("Home")
    assert frame.locator(".browser section:visible h3").inner_text() == "The slice z = −32 mm"


def test_the_page_of_one_scan_keeps_labels_as_text(cohort, visit):
    labels = [f"<script>console.error('{label}')</script>" for label in cohort.labels]
    page = visit(str(FDNNDecoder().fit(cohort.imgs, labels).generate_report(cohort.imgs[0])))
    assert labels[0] in page.locator(".lead").inner_text() and page.locator("img").count() == 3


def test_a_clean_cohorts_check_shows_every_scan_and_fits_a_phone(visit, native):
    page = visit(str(check_cohort(native).generate_report()))
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.locator(".gallery img:visible").count() == len(native)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
