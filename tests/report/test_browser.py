import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from nibabel.affines import from_matvec
from playwright.sync_api import expect, sync_playwright

from fdnn_neuro import FDNNDecoder, check_cohort, fit_model, run_study
from fdnn_neuro.cli.predicting import predict_and_save
from fdnn_neuro.datasets import make_pet_cohort

QUICK = {"cv": 3, "n_permutations": 0, "progress": False}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

# This lists the texts of a figure that leave it, or lie over another.
CLASHING_TEXTS = """() => {
  const edge = document.documentElement.getBoundingClientRect();
  const texts = [...document.querySelectorAll("text")]
    .map((text) => [text.textContent, text.getBoundingClientRect()]);
  const overlap = (a, b) =>
    Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 4;
  const leaves = (a) => Math.max(
    edge.left - a.left, a.right - edge.right, edge.top - a.top, a.bottom - edge.bottom) > 3;
  return texts.filter(([, a]) => leaves(a) || texts.some(([, b]) => a !== b && overlap(a, b)))
    .map(([text]) => text);
}"""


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
    expect(readout).to_contain_text(" mm: ")
    place, value = readout.inner_text().replace("−", "-").split(" mm: ")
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
    assert labels[0] in page.locator(".lead").inner_text()


def test_the_index_sorts_and_leads_to_a_page_that_prints_on_two_sheets(cohort, visit, tmp_path):
    fit_model(cohort, progress=False).save(model := tmp_path / "clinic.fdnn")
    new = make_pet_cohort(
        2, 1, n_visits=2, voxel_size=6, output_dir=tmp_path / "new", layout="bids"
    )
    odd = shutil.copy(new.imgs[0], tmp_path / "<b>#1?.nii.gz")
    given = [*new.imgs[::-1], odd, tmp_path / "absent.nii"]
    table = predict_and_save(model, given, tmp_path, {})
    page = visit((tmp_path / "index.html").read_text("utf-8"))

    def column(number):
        return page.locator(f"tbody td:nth-child({number})").all_inner_texts()

    assert column(2)[:4] == ["sub-003", "sub-003", "sub-002", "sub-002"]
    assert column(3)[0] == column(3)[2] == "M000" and column(1)[-2:] == ["<b>#1?", "absent.nii"]
    for is_rising in (True, False):
        page.get_by_role("button", name="Probability").click()
        shown = page.locator("[data-value]").evaluate_all("all => all.map(c => +c.dataset.value)")
        expected = table["probability"].dropna().sort_values(ascending=is_rising)
        assert shown == pytest.approx(expected.tolist(), rel=1e-4) and column(1)[-1] == "absent.nii"

    page.get_by_role("link", name="<b>#1?").click()
    expect(page.locator("h1")).to_have_text("Scan <b>#1?.nii.gz")
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
    assert (
        page.locator(".surfaces img").count() == 8 and page.locator(".slices figure").count() > 10
    )
    assert "clinic.fdnn" in page.locator(".closing").inner_text()
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 2
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_clean_cohorts_check_shows_every_scan_and_fits_a_phone(visit, native):
    page = visit(str(check_cohort(native).generate_report()))
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.locator(".gallery img:visible").count() == len(native)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_every_voxel_of_the_standard_grid_can_be_reached(cohort, visit):
    grid = {"target_affine": from_matvec(2.0 * np.eye(3), [-90, -126, -72])}
    study = run_study(cohort[:20], "volume", target_shape=(91, 109, 91), **grid, **QUICK)
    page, pattern = visit(str(study.generate_report())), study.maps["pattern_volume"].get_fdata()
    readout = page.locator(".viewer output")
    expect(readout).to_contain_text(" mm: ")

    def assert_shows(x, y, z):
        place, value = readout.inner_text().replace("−", "-").split(" mm: ")
        assert place == f"x = {x:g}, y = {y:g}, z = {z:g}"
        voxel = tuple(np.int_(np.add([x, y, z], [90, 126, 72]) / 2))
        assert float(value) == pytest.approx(pattern[voxel], rel=0.01, abs=1e-5)

    for row, peak in enumerate(study.peaks[["x", "y", "z"]].to_numpy()[:3]):
        page.locator("[data-peak] button").nth(row).click()
        assert_shows(*peak)
    for axis, position in zip("xyz", (-4, -52, 30), strict=True):
        page.locator(f".viewer [name={axis}]").fill(str(position))
    assert_shows(-4, -52, 30)
    for key in ("ArrowRight", "ArrowUp", "PageDown"):
        page.locator(".panes canvas").nth(2).press(key)
    assert_shows(-2, -50, 28)


def test_a_chosen_slice_is_on_screen_and_back_keeps_the_controls_true(study, visit):
    page = visit(str(study.generate_report()))
    page.set_viewport_size({"width": 1280, "height": 720})
    page.locator(".profile").click(position={"x": 700, "y": 290})
    expect(page.locator(".browser section:visible .row")).to_be_in_viewport(ratio=0.95)
    expect(page.locator(".chooser output")).to_be_in_viewport()
    page.goto("data:text/html,elsewhere")
    page.go_back()
    chosen = page.locator(".browser section").nth(int(page.locator(".browser input").input_value()))
    expect(chosen).to_be_visible()


def test_printing_opens_every_section_and_each_figure_is_a_vector_file(study, visit):
    page = visit(str(study.generate_report()))
    with page.expect_download() as saved:
        page.locator(".profile a").click()
    assert "Balanced accuracy</text>" in saved.value.path().read_text("utf-8")
    page.evaluate(
        "addEventListener('beforeprint', () => "
        "window.nFolded = document.querySelectorAll('details:not([open])').length)"
    )
    page.pdf()
    assert page.evaluate("window.nFolded") == 0 and page.locator("details:not([open])").count() > 3


@pytest.mark.parametrize(
    "names",
    [
        ("Mild cognitive impairment", "Alzheimer's disease dementia"),
        ("轻度认知障碍", "阿尔茨海默病"),
    ],
)
def test_a_null_study_says_so_and_long_names_stay_apart(names, visit):
    null = make_pet_cohort(9, 9, effect=0, voxel_size=10, random_state=1)
    labels = np.where(null.labels == "AD", names[1], names[0])
    study = run_study(
        replace(null, labels=labels, classes=names), ["z=0", "z=30", "volume"], **QUICK
    )
    page = visit(str(study.generate_report()))
    assert f"was not shown to tell {names[1]} from {names[0]}" in page.locator(".lead").inner_text()
    assert "picked most often" not in page.content()
    for source in page.locator(".figure img").evaluate_all("images => images.map(i => i.src)"):
        page.goto(source)
        assert page.evaluate(CLASHING_TEXTS) == []
