"""A run goes on as it began, whatever has become of the defaults."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALLEST, TINY, as_flags, blocks, same_weights, stopping_at
from PIL import Image
from test_saved_runs import FEW, IMAGES, unpacked

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.data import cache, preprocessing
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.methods.supervised import Supervised
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.training import loop

TYPED = {"preset": "cpu", "method": "supervised", "classifier_width": 4, "steps": 4, "labels": 6}
PHOTOS = blocks(12, size=16)[0][:, :, :10, 0]  # not square, so that the crop matters


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """A folder with photos/, a finished run, and in runs/ the same run stopped half way."""
    home = tmp_path_factory.mktemp("begun")
    for index, image in enumerate(PHOTOS):
        (folder := home / "photos" / str(index % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index}.png")
    r3cgan_tf.fit(home / "photos", run_dir=home / "whole", **TYPED)
    stopped = home / "runs/photos-0123abcd"
    r3cgan_tf.fit(home / "photos", run_dir=stopped, callbacks=[stopping_at(2)], **TYPED)
    return home


@pytest.fixture
def stopped(begun, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(begun, tmp_path / "home"))
    return Path("runs/photos-0123abcd")


@pytest.fixture
def later_release(monkeypatch):
    monkeypatch.setattr(Supervised, "defaults", {"r3_classifier": False, "classifier_lr": 0.1})
    monkeypatch.setattr(preprocessing, "USUAL", Preprocessing("centre", 0))
    monkeypatch.setattr(cache, "default_size", lambda shapes: 8)


@pytest.fixture
def untrained(monkeypatch):
    """The folder of each run that the command would have trained."""
    folders = []

    def note(job, old_weights):
        folders.append(job.run_dir)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "Loop", note)
    return folders


def train(**changes):
    values = TYPED | {"dataset": "photos"} | changes
    return main(as_flags({name: value for name, value in values.items() if value is not None}))


def test_the_same_command_finds_its_run_and_ends_it_as_it_began(stopped, later_release, capsys):
    assert train() == 0 and "Resuming from step 2" in capsys.readouterr().err
    assert list(Path("runs").iterdir()) == [stopped] and same_weights(stopped, Path("whole"))


def test_the_run_folder_alone_is_enough(stopped, later_release, monkeypatch):
    monkeypatch.setattr(cache, "default_size", preprocessing.default_size)  # only the crop differs
    assert main([f"--run_dir={stopped}"]) == 0 and same_weights(stopped, Path("whole"))


def test_a_new_run_has_the_new_defaults_and_an_old_one_predicts_as_it_did(stopped, later_release):
    old = r3cgan_tf.load("whole")
    assert train(run_dir="new") == 0
    new = r3cgan_tf.load("new")
    assert (new.record.settings["classifier_lr"], new.shape, old.shape) == (
        0.1,
        (8, 8, 1),
        (10, 10, 1),
    )
    for model, same in ((old, True), (new, False)):
        whole, centre = (model.predict(x).probabilities for x in (PHOTOS, PHOTOS[:, 3:13]))
        assert np.array_equal(whole, centre) != same
        run_dir = "whole" if same else "new"
        assert (
            main(["predict", f"--run_dir={run_dir}", "--images=photos/0/0.png", "--out=a.csv"]) == 0
        )
        confidence = float(Path("a.csv").read_text().split(",")[-3])
        assert confidence == pytest.approx(whole[0].max(), abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": 2}, "--alpha=0.6 (now 2.0)"),
        ({"preset": "paper"}, "--preset=cpu (now paper)"),
        ({"steps": None, "minutes": 1}, "--minutes=0.0 (now 1.0)"),
        ({"method": "vat"}, "--method=supervised (now vat)"),
        ({"labels": 9}, "labels 6 (now 9)"),
        ({"image_size": 8}, "shape (10, 10, 1) (now (8, 8, 1))"),
    ],
)
def test_what_is_typed_must_agree_or_is_another_run(stopped, untrained, capsys, change, message):
    assert train(run_dir=stopped, **change) == 2 and message in capsys.readouterr().err
    assert train(**change) == 130 and untrained != [stopped]


def test_a_command_with_less_typed_is_another_run_and_is_told_of_this_one(
    stopped, untrained, capsys
):
    train(classifier_width=None)
    assert (
        f"--classifier_width=4 (now 32). To go on with it, give --run_dir={stopped}"
        in capsys.readouterr().err
    )
    train(labels=None)
    train(preset=None, alpha=0.6, latent=3)  # which change nothing
    assert [folder == stopped for folder in untrained] == [False, False, True]


def test_a_run_from_before_an_option_existed_goes_on_without_it(tmp_path, monkeypatch, untrained):
    """As one of the first release, whose config.json has no `distorted_share`."""
    monkeypatch.chdir(tmp_path)
    path = unpacked("r3cgan", Path("runs")).rename("runs/a-0123abcd")
    config = json.loads((path / "config.json").read_text())
    del config["settings"]["distorted_share"]
    (path / "config.json").write_text(json.dumps(config))
    np.savez("a.npz", x_train=IMAGES, y_train=FEW)
    values = TINY | SMALLEST | {"steps": 8, "precision": "float32", "dataset": "a.npz"}
    values["semantic_weight"] = config["settings"]["semantic_weight"]  # that release's default
    assert main(as_flags(values)) == 130 and untrained == [path]
    assert r3cgan_tf.load(path).method.settings.distorted_share == 0
    assert main([*as_flags(values), f"--run_dir={path}", "--distorted_share=0.25"]) == 2
    assert RunFolder(path).record().settings["preset"] == "cpu"
