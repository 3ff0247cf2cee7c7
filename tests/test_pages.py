"""review.html and report.html in a real browser: Chromium or Chrome, from the PATH."""

import shutil

import numpy as np
import pytest
from helpers import as_flags, blocks, labels, load
from PIL import Image
from playwright.sync_api import sync_playwright

from r3cgan_tf.cli.main import main
from r3cgan_tf.data import catalogue
from r3cgan_tf.report import review
from r3cgan_tf.trust.findings import Doubt, Pick

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="no Chromium or Chrome is installed")

PHONE = {"width": 360, "height": 640}
CLASSES = ["<img src=x onerror=alert(1)>", "=1+1", 'a, "b" ' + "long" * 30]
FILES = ["<!--<script>alert(1).png", "-é, 猫.png", *(f"{i}.png" for i in range(998))]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield driver.chromium.launch(executable_path=BROWSER, args=quiet)


@pytest.fixture
def page(browser):
    """It fails a test whose page has an error, opens a dialogue or asks for anything outside."""
    context, faults = browser.new_context(offline=True), []
    made = context.new_page()
    made.on("pageerror", lambda error: faults.append(error))
    made.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    made.on(
        "request",
        lambda r: faults.extend([r.url] * (not r.is_navigation_request() and r.url[:5] != "data:")),
    )
    yield made
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    home = tmp_path_factory.mktemp("photos")
    names = [*(f"{name}/1.png" for name in CLASSES), *FILES]
    for name, image in zip(names, blocks(len(names))[0], strict=True):
        (home / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image[..., 0]).save(home / name)
    return home


def show(page, path, data, files, doubted=()):
    picks = [Pick(data.train.files.index(file), 0, 0.5) for file in files]
    doubts = [Doubt(data.train.files.index(file), 1, 2, 0.9) for file in doubted]
    path.write_text(review.render(data, picks, doubts, "photos", "</script><b>"), encoding="utf-8")
    page.goto(path.as_uri())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answers(page):
    return page.locator("output").all_text_contents()


def saved(page, photos):
    with page.expect_download() as download:
        page.click("#save")
    return load(photos, more_labels=catalogue.table_text(download.value.path()))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_keys_and_clicks_survive_a_reload_and_train_takes_the_table(page, photos, tmp_path):
    data = load(photos, more_labels="9.png,=1+1")
    show(page, tmp_path / "r.html", data, FILES[:6], [f"{CLASSES[1]}/1.png"])
    press(page, "Enter", "2", "x", "3", "ArrowLeft", "Delete", "ArrowRight", "/")
    page.keyboard.type(" x2  </script> ")
    press(page, "Enter")
    page.locator(".card").last.get_by_role("button", name="long").click()
    expected = [CLASSES[0], CLASSES[1], "(no class)", "", "x2 </script>", "", CLASSES[2]]
    assert answers(page) == expected
    page.reload()
    assert answers(page) == expected and "5 of 7" in page.text_content("#progress")
    press(page, "4")  # it goes on at the first gap, and knows the new class
    data = saved(page, photos)
    found = labels(data, data.train)
    assert [found.get(file, "gone") for file in FILES[:6]] == [
        *(CLASSES[0], CLASSES[1], "gone", "x2 </script>", "x2 </script>", None)
    ]
    assert (found[f"{CLASSES[1]}/1.png"], found["9.png"]) == (CLASSES[2], "=1+1")
    assert not page.locator("b, img[src=x]").count()


def test_a_thousand_images_on_a_phone(page, photos, tmp_path):
    page.set_viewport_size(PHONE)
    show(page, tmp_path / "r.html", load(photos), FILES)
    assert page.locator(".card").count() == 1000 and fits(page)
    page.locator(".card img").last.click()
    page.locator("#classes").get_by_role("button", name="=1+1").click()
    assert page.locator(".card img").last.evaluate("image => image.naturalWidth") == 8
    data = saved(page, photos)
    assert labels(data, data.train)[FILES[-1]] == "=1+1" and sum(data.counts(data.train)) == 4


def test_with_no_label_the_user_names_the_classes(page, tmp_path):
    np.savez(path := tmp_path / "a.npz", x_train=blocks(30)[0], y_train=[-1] * 30)
    assert main(["review", f"--dataset={path}", f"--run_dir={tmp_path}/run", "--count=4"]) == 0
    page.goto((tmp_path / "run/review.html").as_uri())
    for name in ("cat", "Cat", "NaN", "dog"):
        page.fill("#name", name)
        page.press("#name", "Enter")
    press(page, "2")
    data = saved(page, path)
    assert (data.classes, data.counts(data.train)) == (("cat", "dog"), [2, 2])


def test_the_report_opens_with_what_a_user_asks(
    page, trained, odd_names, small_inception, tmp_path
):
    images, numbers = blocks(200, classes=5, size=12, channels=3)
    names, run = np.array(odd_names)[numbers], shutil.copytree(trained, tmp_path / "<i>run")
    names[160] = odd_names[1]
    parts = images[:160], names[:160], images[160:], names[160:]
    np.savez(
        tmp_path / "a.npz",
        **dict(zip(("x_train", "y_train", "x_test", "y_test"), parts, strict=True)),
    )
    values = {"extractor": "tfgan_inception", "extractor_path": small_inception, "samples": 60}
    assert (
        main(["report", *as_flags(values | {"run_dir": run, "dataset": tmp_path / "a.npz"})]) == 0
    )
    page.set_viewport_size(PHONE)
    page.goto((run / "report.html").as_uri())
    first = ["How good is it?", "Which classes get confused?", "What should I do next?"]
    assert page.locator("h2").all_text_contents()[:3] == first and fits(page)
    assert "<b>, taken for ../x: 1" in page.locator("h3").all_text_contents()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.locator(".photos img").count() and not page.locator("b, i, script").count()
