"""Run folders that earlier releases wrote. Add to them, and never write one again.

format1_methods.zip has a run of each method, stopped after 7 of 8 steps. Its `resumed_` answers are
those that the release that wrote it gave after the eighth. format1_acgan.py.txt is the method that
that release's docs showed how to add.
"""

import json
import shutil
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, SMALLEST, TINY, blocks, clone_with, python, sweep, trainer
from scipy import special

import r3cgan_tf
from r3cgan_tf.inference import rebuilding
from r3cgan_tf.networks.variables import restore
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.runs.record import FORMAT

SAVED = ROOT / "tests" / "saved_runs"
IMAGES, LABELS = blocks(60)
FEW = np.where(np.arange(60) < 9, LABELS, -1)
STOPPED = zipfile.ZipFile(SAVED / "format1_methods.zip")
FLAGS = {
    "r3cgan_paper": {"preset": "paper"},
    "r3cgan_gpu": {"preset": "gpu"},
    "fm_gan_minibatch": {"method": "fm_gan", "minibatch_discrimination": True},
}


def unpacked(name, home):
    STOPPED.extractall(home, [each for each in STOPPED.namelist() if each.startswith(f"{name}/")])
    return home / name


def check_answers(model, path, classified="", sampled=""):
    with np.load(path / "answers.npz") as answers:
        probabilities = model.predict(IMAGES[:6]).probabilities
        expected = answers[f"{classified}probabilities"]
        if classified:  # this release has ended the run, and so calibrated it
            expected = special.softmax(model.appraisal.scale * np.log(expected), axis=1)
        np.testing.assert_allclose(probabilities, expected, atol=1e-5)
        assert ("samples" in answers) == bool(model.sampler)
        if model.sampler:
            made = model.sample(1 if model.sampler.by_class else None, 3)
            np.testing.assert_allclose(made, answers[f"{sampled}samples"].astype(int), atol=1)


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SAVED.glob("*/config.json")))
def test_a_saved_run_opens_whole_and_gives_the_same_answers(name):
    model = r3cgan_tf.load(SAVED / name)
    check_answers(model, SAVED / name)
    made = trainer(rebuilding.settings_of(model.record, {}), task=model.record.task)
    checkpoint = RunFolder(SAVED / name).latest()
    restore(made.method.networks(), made.state(), checkpoint.arrays)
    weights = {name for name in checkpoint.arrays if not name.startswith("appraisal/")}
    assert checkpoint.position.step == 60 and weights == made.state().keys()


def test_each_format_has_a_saved_run():
    found = {json.loads(path.read_text())["format"] for path in SAVED.glob("*/config.json")}
    assert found == set(range(1, FORMAT + 1))


NAMES = sorted({name.partition("/")[0] for name in STOPPED.namelist()} - {"acgan"})


@pytest.mark.parametrize("name", sweep(NAMES, always=("r3cgan", "m1", "dcgan")))
def test_a_stopped_run_of_format_1_answers_exports_and_resumes_as_it_did(name, tmp_path):
    path = unpacked(name, tmp_path)
    config, model = (path / "config.json").read_bytes(), r3cgan_tf.load(path)
    check_answers(model, path)
    served = tf.saved_model.load(str(model.export(tmp_path / "serving"))).signatures["classify"]
    expected = model.predict(IMAGES).probabilities
    np.testing.assert_allclose(served(image=IMAGES)["probabilities"], expected, atol=1e-5)
    assert (path / "config.json").read_bytes() == config

    typed = TINY | SMALLEST | {"steps": 8} | FLAGS.get(name, {"method": name})
    if name == "m1":  # as recorded; that release applied 0.005
        typed["classifier_lr"] = 0.01
    model = r3cgan_tf.fit(IMAGES, FEW, run_dir=path, **typed)
    assert model.step == 8 and json.loads((path / "config.json").read_text())["format"] == FORMAT
    # In these two, G's average went on moving after G had stopped.
    check_answers(model, path, "resumed_", "" if name in ("dcgan", "bigan") else "resumed_")


def test_a_run_of_format_1_whose_classifier_had_not_begun_still_refuses(tmp_path):
    (checkpoint,) = (unpacked("m1", tmp_path) / "checkpoints").iterdir()
    with np.load(checkpoint) as stored:
        arrays = dict(stored) | {"optimizer/classifier/0": np.array(0)}
    np.savez(checkpoint, **arrays)
    with pytest.raises(r3cgan_tf.UserError, match="later stage"):
        r3cgan_tf.load(tmp_path / "m1").predict(IMAGES)


def test_a_method_that_was_dropped_into_that_release_goes_on(tmp_path):
    run = clone_with(tmp_path, "acgan", (SAVED / "format1_acgan.py.txt").read_text())
    np.savez(tmp_path / "a.npz", x_train=IMAGES, y_train=FEW)
    path = unpacked("acgan", tmp_path)
    done = python(run, "--method=acgan", f"--dataset={tmp_path}/a.npz", f"--run_dir={path}")
    assert done.returncode == 0 and "Resuming from step 7" in done.stderr, done.stderr
    check_answers(r3cgan_tf.load(path), path, "resumed_", "resumed_")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(format=FORMAT + 1), "newer release"),
        (lambda config: config["preprocessing"].update(crop="oval"), "does not know"),
        (lambda config: config["served"]["classifier"].update(kind="Lambda"), "no network"),
    ],
)
def test_what_a_newer_release_wrote_is_refused(tmp_path, change, message):
    path = shutil.copytree(SAVED / "format2", tmp_path / "run") / "config.json"
    change(config := json.loads(path.read_text()))
    path.write_text(json.dumps(config))
    with pytest.raises(r3cgan_tf.UserError, match=message):
        r3cgan_tf.load(tmp_path / "run")
