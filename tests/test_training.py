import json
import os
import signal

import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, as_flags, blocks, python, same_weights, sweep, weights
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import r3cgan_tf
from r3cgan_tf import UserError
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.training.batches import Shuffled
from r3cgan_tf.training.monitor import Monitor

IMAGES, LABELS = blocks(60)
FEW = np.where(np.arange(60) < 7, LABELS, -1)


def fit(run_dir, labels=FEW, *test, **changes):
    return r3cgan_tf.fit(IMAGES, labels, *test, run_dir=run_dir, **TINY | changes)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    fit(run_dir := tmp_path_factory.mktemp("plain"))
    return run_dir


def test_a_short_real_run_learns():
    model = r3cgan_tf.fit("digits", preset="cpu", steps=400)
    assert model.summary["test_error"] < 20
    samples = np.stack([model.sample(digit, 20) for digit in range(10)])
    said = model.predict(np.concatenate(samples)).labels
    assert np.mean(said == np.arange(10).repeat(20)) > 0.7
    assert samples.std(axis=1).mean() > 15


def test_the_seed_fixes_the_weights_and_a_test_split_changes_nothing(plain, tmp_path):
    fit(tmp_path / "same", FEW, IMAGES[:9] ^ 1, LABELS[:9])
    fit(tmp_path / "other", seed=1)
    assert same_weights(plain, tmp_path / "same")
    assert not same_weights(plain, tmp_path / "other")


def test_a_stopped_run_resumes_exactly(plain, tmp_path, monkeypatch, capsys):
    def stop_at_two(self, position, *_):
        if position.step == 2:
            os.kill(os.getpid(), signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="step 2"):
        patch.setattr(Monitor, "report", stop_at_two)
        fit(tmp_path)
    assert r3cgan_tf.load(tmp_path).summary is None
    (tmp_path / "checkpoints/step-000000003.npz").write_bytes(b"PK\x03\x04 cut short")
    fit(tmp_path)
    told = capsys.readouterr().err
    assert "damaged" in told and "Resuming from step 2" in told
    assert same_weights(plain, tmp_path)


def test_a_used_folder_is_never_overwritten(plain):
    before = {path: path.read_bytes() for path in plain.rglob("*.*")}
    assert fit(plain).summary["steps"] == 4
    with pytest.raises(UserError, match=r"--seed=0 \(now 1\)"):
        fit(plain, seed=1)
    with pytest.raises(UserError, match=r"data changed: labels 7 \(now 60\)"):
        fit(plain, LABELS)
    folder = RunFolder(plain)
    with folder.claimed(folder.record()), pytest.raises(UserError, match="Another process"):
        fit(plain)
    assert {path: path.read_bytes() for path in plain.rglob("*.*")} == before


def test_without_a_test_split_no_error_is_reported(plain):
    assert "test_error" not in json.loads((plain / "summary.json").read_text())


def test_divergence_stops_the_run_and_saves_nothing_broken(tmp_path):
    with pytest.raises(UserError, match="diverged"):
        fit(tmp_path, method="supervised", classifier_lr=1e30, steps=20)
    assert not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.parametrize("preset", sweep(["paper", "gpu"], always=["paper"]))
def test_other_presets_train_on_fully_labelled_data(tmp_path, preset):
    precision = "bfloat16" if r3cgan_tf.support.runtime.has_bfloat16() else "float32"
    model = fit(tmp_path, LABELS, preset=preset, steps=0, epochs=0.5)
    assert (model.summary["steps"], model.summary["precision"]) == (2, precision)


@pytest.mark.sweep
def test_the_step_that_a_gpu_would_run_compiles_under_xla(tmp_path, monkeypatch):
    monkeypatch.setattr(
        r3cgan_tf.support.runtime, "gpus", lambda: [r3cgan_tf.support.runtime.Gpu("mock", (7, 0))]
    )
    model = fit(tmp_path, preset=None, precision="bfloat16", steps=2)
    assert (model.record.settings["networks"], model.summary["steps"]) == ("residual", 2)


def test_minutes_set_the_length_and_a_classifier_alone_cannot_sample(tmp_path):
    model = fit(tmp_path, method="supervised", steps=0, minutes=0.005)
    assert model.summary["train_seconds"] >= 0.3
    with pytest.raises(UserError, match="no generator"):
        model.sample(0)


def test_tensorboard_shows_the_run(trained):
    tags = EventAccumulator(str(trained)).Reload().Tags()
    assert tags["images"] == ["samples"]
    assert set(tags["scalars"]) >= {
        *("generator/d1", "classifier/unlabelled", "discriminators/d1_mixed"),
        *("learning_rate/generator", "metrics/test_error", "metrics/pseudo_label_confidence"),
    }


@given(st.integers(1, 12), st.integers(1, 30))
def test_each_pass_shows_every_image_once(size, batch):
    stream = Shuffled(np.arange(size), batch, (0, 1))
    passes = np.concatenate([stream.at(step) for step in range(size)]).reshape(batch, size)
    assert (np.sort(passes) == np.arange(size)).all()


WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = None
from r3cgan_tf.cli.main import main
sys.exit(main())
"""


def test_jax_trains_without_tensorflow_and_its_run_opens_with_it(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=IMAGES, y_train=FEW, x_test=IMAGES ^ 1, y_test=LABELS)
    values = TINY | {"dataset": tmp_path / "a.npz", "run_dir": tmp_path / "run", "steps": 100}
    done = python("-c", WITHOUT_TENSORFLOW, *as_flags(values), KERAS_BACKEND="jax")
    assert done.returncode == 0, done.stderr
    model = r3cgan_tf.load(tmp_path / "run")
    assert model.summary["test_error"] < 10
    assert np.mean(model.predict(IMAGES).labels == LABELS) > 0.9
    assert np.abs(weights(tmp_path / "run")["d_moments/gap0"]).max() > 0
    served = tf.saved_model.load(str(model.export(tmp_path / "serving"))).signatures
    expected = model.predict(IMAGES).probabilities
    np.testing.assert_allclose(
        served["classify"](image=IMAGES)["probabilities"], expected, atol=1e-5
    )


JAX_UNDO = """
import sys
sys.path.insert(0, "tests")
import numpy as np
from helpers import inputs, settings, trainer

driver = trainer(settings(method="supervised")).driver

def state_after(step):
    driver.step(inputs(step))
    if step == 1:
        driver.undo()
    driver.sync()
    return np.concatenate([np.ravel(v.numpy()) for v in driver.trainer.state().values()])

first, undone, next_one = map(state_after, range(3))
assert np.array_equal(first, undone) and not np.array_equal(first, next_one)
"""


def test_jax_undoes_a_step():
    done = python("-c", JAX_UNDO, KERAS_BACKEND="jax")
    assert done.returncode == 0, done.stderr
