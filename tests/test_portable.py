"""Exports for LiteRT, ONNX Runtime and Keras agree with the run, in a process without it."""

import json

import numpy as np
import pytest
from helpers import ROOT, SMALLEST, TINY, blocks, python

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.methods.registry import FILES

FORMATS = ("litert", "onnx", "keras")
SAVED = ROOT / "tests/saved_runs"


def check(runs, kind, home):
    expected = {}
    for index, run in enumerate(runs):
        assert (
            main(["export", f"--run_dir={run}", f"--out={home}/{index}", f"--format={kind}"]) == 0
        )
        model, rng = r3cgan_tf.load(run), np.random.default_rng(0)
        (side, _, channels), sampler = model.predictor.shape, model.sampler
        inputs = {"image": blocks(5, len(model.classes), side, channels)[0]}
        inputs["image"][-1] = rng.integers(0, 255, model.predictor.shape)
        made, label = None, np.array([2, 0, 1], np.int32)
        if sampler:
            inputs |= {"label": label} if sampler.by_class else {}
            inputs["z"] = sampler.noise(rng, 3)
            made = sampler.images(label, inputs["z"]).astype(int)
        np.savez(home / f"{index}/inputs.npz", **inputs)
        expected[home / str(index)] = model, model.predict(inputs["image"]), made
    done = python("tests/portable_checks.py", kind, *expected)
    assert done.returncode == 0, done.stderr
    for folder, (model, said, made) in expected.items():
        assert json.loads((folder / "classes.json").read_text()) == list(model.classes)
        for ending, slack in [("", 1), ("_int8", 600)][: 1 + (kind == "litert")]:
            found = np.load(folder / f"said-classifier{ending}.npz")
            np.testing.assert_allclose(
                found["probabilities"], said.probabilities, atol=1e-4 * slack
            )
            if model.appraisal.centres:
                np.testing.assert_allclose(found["novelty"], said.novelty, atol=1e-4 * slack)
                assert ending or np.array_equal(found["unknown"], said.unknown)
            if made is not None:
                images = np.load(folder / f"said-generator{ending}.npz")["image"]
                assert np.abs(images - made).mean() < (3 if ending else 0.05)


@pytest.mark.parametrize("kind", FORMATS)
def test_from_scratch_from_a_backbone_and_from_a_users_model(trained, kind, tmp_path):
    assert r3cgan_tf.load(trained).appraisal.scale != 1
    check([trained, SAVED / "format3", SAVED / "format2_given"], kind, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "preset"), [*((name, "cpu") for name in FILES), ("dcgan", "paper"), ("sngan", "paper")]
)
def test_every_method(name, preset, tmp_path):
    images, labels = blocks(60, size=10)
    values = TINY | SMALLEST | {"method": name, "preset": preset, "flip": True, "labels": 9}
    r3cgan_tf.fit(images, labels, run_dir=tmp_path / "run", **values)
    for kind in FORMATS:
        check([tmp_path / "run"], kind, tmp_path / kind)
