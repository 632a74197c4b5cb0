"""The page in Chromium."""

import shutil

import pytest

import onepixel_fast as opf
from onepixel_fast.runs.report.gallery import MOST_CARDS
from tests.support.inputs import SHAPE, brightest_channel, save_picture
from tests.support.runs import IMAGES, repeat_run, run

sync_api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """Fails the test if the page raises an error or fetches anything."""
    page, troubles = browser.new_page(offline=True), []
    page.on("pageerror", troubles.append)
    page.on("request", lambda request: request.url.endswith(".html") or troubles.append(request.url))
    yield page
    page.close()
    assert not troubles


def shown(page):
    return page.locator(".card:visible").count()


def test_the_ring_is_on_the_pixel_and_the_gallery_filters(page, tmp_path):
    results = run(tmp_path / "run")
    page.goto(shutil.copy(tmp_path / "run/report.html", tmp_path / "alone.html").as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [*[SHAPE.width] * 2, 15, 15] * 4
    picture, ring = (page.locator(part).first.bounding_box() for part in (".card .edited", ".card .ring"))
    original = page.locator(".card .original").first.bounding_box()
    assert (original["y"], original["x"] < picture["x"]) == (picture["y"], True)
    row, column = results[0].edits[0, :2]
    cell = picture["width"] / SHAPE.width
    assert cell > 10
    assert ring["x"] + ring["width"] / 2 - picture["x"] == pytest.approx((column + 0.5) * cell, abs=1)
    assert ring["y"] + ring["height"] / 2 - picture["y"] == pytest.approx((row + 0.5) * cell, abs=1)
    for probability in (results[0].clean_probabilities[0], results[0].confidence):
        assert f"{probability:.1%}" in page.locator(".card").first.inner_text()
    for label, count in (("red", 2), ("blue", 1), ("all", 4)):
        page.get_by_label("True class").select_option(label=label)
        assert shown(page) == count


def test_markup_in_names_stays_text_and_nothing_overflows(page, tmp_path):
    classes = ["</script><b id=made>", '"><img src=x id=made>', "long" * 60]
    save_picture(tmp_path / "photos" / "&amp; {{ 7 }} '.png", IMAGES[0])
    run(tmp_path / "run", opf.load_model(brightest_channel, classes=classes), tmp_path / "photos", None, target="all")
    page.goto((tmp_path / "run/report.html").as_uri())
    assert page.locator("#made").count() == 0
    assert page.locator(".card .name").first.inner_text() == "&amp; {{ 7 }} '.png"
    page.get_by_label("Fooled into").select_option(label=classes[1])
    assert shown(page) == 1
    for width in (320, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_runs_stand_side_by_side_and_ten_thousand_results_stay_light(page, tmp_path):
    folders = [tmp_path / "old" / "run", tmp_path / "new" / "run"]
    for folder in folders:
        run(folder)
    repeat_run(folders[1], 10_000)
    report = opf.write_report(folders)
    page.goto(report.as_uri())
    left, right = (page.get_by_role("heading", name=name).first.bounding_box() for name in ("old/run", "new/run"))
    assert left["y"] == right["y"]
    assert page.locator(".plot polyline").count() == 2
    assert "of 10,000; 95% interval" in page.inner_text("main")
    assert 4 < shown(page) <= MOST_CARDS
    assert report.stat().st_size < 1_000_000
    page.get_by_label("Run").select_option(label="old/run")
    assert shown(page) == 4


def test_many_pixels_are_not_hidden_by_rings_unless_asked(page, tmp_path):
    (result,) = run(tmp_path, pixels=12, limit=1)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".ring:visible").count() == 0
    page.get_by_label("Ring the pixels").check()
    assert page.locator(".ring:visible").count() == result.pixels > 5
