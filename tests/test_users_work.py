"""No command destroys what a person made, or shows an error that is of something else."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALLEST, TINY, as_flags, blocks
from PIL import Image

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.errors import Unavailable
from r3cgan_tf.evaluation import extractors

TRAIN = as_flags(TINY | SMALLEST | {"method": "sngan", "dataset": "photos", "run_dir": "run"})


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    home = tmp_path_factory.mktemp("begun")
    for index, image in enumerate(blocks(18, classes=2)[0]):
        split = "train" if index < 10 else "val" if index < 14 else "test"
        (folder := home / "photos" / split / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(folder / f"{index}.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        assert main(TRAIN) == 0
    return home


@pytest.fixture(autouse=True)
def home(begun, tmp_path, monkeypatch):
    def offline(name):
        raise Unavailable("No weights.")

    monkeypatch.setattr(extractors, "_fetch", offline)
    monkeypatch.chdir(shutil.copytree(begun, tmp_path / "home"))
    config = Path("run/config.json")
    config.write_text(config.read_text().replace(str(begun), str(Path.cwd())))


def run(command, *flags):
    return main([command, "--run_dir=run", *flags])


def read(name):
    return json.loads(Path("run", name).read_text())


def test_corrected_predictions_are_kept(capsys):
    assert run("predict", "--images=photos/test", "--out=p.csv") == 0
    assert run("predict", "--images=photos/val", "--out=p.csv") == 0
    text = Path("p.csv").read_text()
    assert "10.png" in text
    Path("p.csv").write_text(corrected := text.replace("10.png,", "10.png,not "))
    assert run("predict", "--images=photos/val", "--out=p.csv") == 2
    assert Path("p.csv").read_text() == corrected and "is kept" in capsys.readouterr().err


def test_a_retouched_sample_is_kept():
    assert run("sample", "--out=s") == run("sample", "--out=s", "--truncation=0.1") == 0
    Image.new("L", (8, 8), 77).save(path := "s/b/seed0-00003.png")
    assert run("sample", "--out=s") == 2 and Image.open(path).getextrema() == (77, 77)


@pytest.mark.parametrize(
    "command",
    [
        "sample --out=photos/train",
        "sample --out=photos/new --format=grid",
        "sample --out=link/train",
        "sample --out=elsewhere",
        "sample --out=copy/train",
        "predict --images=photos --out=photos/p.csv",
        "export --out=photos/serving",
    ],
)
def test_nothing_is_written_into_the_data(command):
    Path("link").symlink_to("photos")
    shutil.copytree("photos", "copy")
    Path("elsewhere").mkdir()
    Path("photos/unlabelled").symlink_to("../elsewhere")
    before = sorted(Path().rglob("*"))
    assert run(*command.split()) == 2 and sorted(Path().rglob("*")) == before


def test_the_error_follows_the_test_folder(capsys):
    first = read("summary.json")
    assert (first["test_images"], first["validation_images"]) == (4, 4) and run("report") == 0
    Path("photos/test/a/14.png").rename("photos/test/b/14.png")
    assert main(TRAIN) == run("report") == 0
    error = read("summary.json")["test_error"]
    assert abs(error - first["test_error"]) == 25 and f"{error:.2f}%" in capsys.readouterr().out
    assert f"{error:.2f}% of 4" in Path("run/report.html").read_text()
    assert read("metrics.json")["test_error"] == error


def test_an_image_that_was_trained_on_is_never_a_test_image():
    Path("photos/train/a/0.png").rename("photos/test/a/0.png")
    shutil.copy("photos/train/b/1.png", "photos/test/b")
    assert run("evaluate") == 0
    assert read("metrics.json")["test_sha256"] == read("summary.json")["test_sha256"]


def test_an_error_that_cannot_be_measured_again_stays_and_says_so(capsys):
    assert run("evaluate") == 0
    error = read("metrics.json")["test_error"]
    for split in ("test", "val"):
        shutil.rmtree(f"photos/{split}")
    assert run("evaluate") == 0 and "no longer in the data" in capsys.readouterr().out
    assert read("metrics.json")["test_error"] == error
    assert main(TRAIN) == 0 and "Test error" not in capsys.readouterr().out


def test_a_summary_is_not_shown_with_an_earlier_checkpoint():
    last = max(Path("run/checkpoints").iterdir())
    with np.load(last) as stored:
        arrays = dict(stored) | {"position": [2, *stored["position"][1:]]}
    np.savez(last.with_name("step-000000002.npz"), **arrays)
    last.write_bytes(b"damaged")
    model = r3cgan_tf.load("run")
    assert (model.step, model.summary) == (2, None)
