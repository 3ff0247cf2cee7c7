"""A user's own `keras.Model` as the classifier, the generator or the trunk."""

import csv
import dataclasses
import json
import shutil

import keras
import numpy as np
import own_networks
import pytest
import tensorflow as tf
from helpers import (
    TASK,
    TINY,
    blocks,
    inputs,
    python,
    same_weights,
    settings,
    stopping_at,
    sweep,
    trainer,
)
from helpers import weights as saved_weights
from keras import layers, ops
from PIL import Image

import r3cgan_tf
from r3cgan_tf import UserError
from r3cgan_tf.methods import assembly
from r3cgan_tf.methods.contract import Batch
from r3cgan_tf.networks import variables
from r3cgan_tf.networks.average import Average
from r3cgan_tf.networks.given_roles import GivenClassifier
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Draws, to_unit

IMAGES, LABELS = blocks(60)
FEW, X = np.where(np.arange(60) < 9, LABELS, -1), to_unit(IMAGES)
PARTS = {"classifier": "c", "generator": "g", "trunk": "d"}
ALONE = TINY | {"method": "supervised", "optimizer": "adam"}


def fit(run_dir=None, **values):
    return r3cgan_tf.fit(IMAGES, FEW, run_dir=run_dir, **ALONE | values)


def method_with(name="r3cgan", **given):
    method = assembly.build(
        dataclasses.replace(settings(method=name), given=assembly.makers(given)), TASK
    )
    method.initialise()
    return method


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The user's classifier, its weights before, and the folder and the model of a run."""
    keras.utils.set_random_seed(0)
    own, path = own_networks.classifier((8, 8, 1), 3), tmp_path_factory.mktemp("given")
    before = own.get_weights()
    given = own_networks.ALL | {"classifier": own}
    return (
        own,
        before,
        path,
        r3cgan_tf.fit(IMAGES, FEW, run_dir=path, **TINY | {"steps": 80}, **given),
    )


@pytest.mark.sweep
def test_it_compiles_under_xla_as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(runtime, "gpus", lambda: [runtime.Gpu("mock", (7, 0))])
    assert fit(method="sngan", precision="bfloat16", **own_networks.ALL).summary["steps"] == 4


def test_it_learns_but_for_its_frozen_layers_and_the_users_model_is_only_read(run):
    own, before, _, model = run
    assert np.mean(model.predict(IMAGES).labels == LABELS) > 0.9
    assert all(map(np.array_equal, own.get_weights(), before, strict=True))
    changed = [
        not np.array_equal(a, b) for a, b in zip(model.predictor.network.own, before, strict=True)
    ]
    assert changed == [False] * 6 + [True] * 8
    assert model.sample(1, 2).shape == (2, 8, 8, 1)


def test_the_commands_and_the_export_need_only_the_run_folder(run, tmp_path):
    _, _, path, model = run
    Image.fromarray(IMAGES[1, ..., 0]).save(tmp_path / "a.png")
    done = python("run.py", "predict", f"--run_dir={path}", f"--images={tmp_path}/a.png")
    (row,) = csv.DictReader(done.stdout.splitlines())
    expected = model.predict(IMAGES)
    assert float(row["confidence"]) == pytest.approx(expected.confidence[1], abs=1e-5)
    opened = r3cgan_tf.load(path)
    served = tf.saved_model.load(str(opened.export(tmp_path))).signatures
    said = served["classify"](image=IMAGES)["probabilities"]
    np.testing.assert_allclose(said, expected.probabilities, atol=1e-5)
    assert np.array_equal(opened.sample(2, 3), model.sample(2, 3))
    assert served["sample"](label=tf.constant([1]), seed=tf.constant([1]))["image"].shape[0] == 1
    model.predictor.network.save(tmp_path / "c.keras")
    logits = model.appraisal.scale * keras.saving.load_model(tmp_path / "c.keras")(X).logits
    np.testing.assert_allclose(ops.softmax(logits), expected.probabilities, atol=1e-5)


@pytest.mark.sweep
@pytest.mark.parametrize("place", ["replicas", "jax"])
@pytest.mark.parametrize("name", ["sngan", "r3cgan"])
def test_it_averages_saves_and_resumes_exactly_there(place, name, tmp_path):
    jax = {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    replicas, environment = (1, jax) if place == "jax" else (2, {})
    done = python("tests/given_checks.py", replicas, tmp_path, name, **environment)
    assert done.returncode == 0, done.stderr[-3000:]
    assert np.mean(r3cgan_tf.load(tmp_path / "whole").predict(IMAGES).labels == LABELS) > 0.9


def test_the_seed_fixes_a_functions_model_and_another_model_is_refused(tmp_path):
    fit(tmp_path / "whole", classifier=own_networks.classifier)
    fit(tmp_path / "stopped", classifier=own_networks.classifier, callbacks=[stopping_at(2)])

    def other(shape, classes):
        made = own_networks.classifier(shape, classes)
        made.layers[-2].rate = 0.5
        return made

    for folder in ("stopped", "whole"):
        with pytest.raises(UserError, match="another classifier"):
            fit(tmp_path / folder, classifier=other)
    fit(tmp_path / "stopped", classifier=own_networks.classifier)
    assert same_weights(tmp_path / "whole", tmp_path / "stopped")
    more = fit(init_from=tmp_path / "whole", steps=1, classifier_lr=0).predictor.network
    assert np.array_equal(more.own[6], saved_weights(tmp_path / "whole")["classifier/weight6"])


def test_a_run_that_saved_nothing_does_not_start_again_from_random_weights(run, tmp_path):
    shutil.copy(run[2] / "config.json", tmp_path)
    with pytest.raises(UserError, match="Give that to fit again"):
        r3cgan_tf.fit(IMAGES, FEW, run_dir=tmp_path)


def test_the_teacher_averages_what_learns_and_gathers_its_own_statistics():
    c = method_with("supervised", classifier=own_networks.classifier).c
    assert [a is b for a, b in zip(c.teacher.own, c.student.own, strict=True)] == [True] * 6 + [
        False
    ] * 8
    c.student.own[-1].assign(np.ones(3))
    c.student.own[10].assign(np.ones(8))
    c.averages[0].update(5000.0)
    np.testing.assert_allclose(c.teacher.own[-1], 0.01, atol=1e-6)
    assert not np.any(c.teacher.own[10])
    for _ in range(3):  # at Keras's own momentum, nearly all of the start would be left
        c.teacher(X, training=True)
    gathered, batch = (c.teacher(X, training=each).maps[-1] for each in (False, True))
    np.testing.assert_allclose(gathered, batch, atol=1e-3)


def test_a_plain_model_that_trains_in_place_has_an_average_too():
    live = keras.Sequential([keras.Input((2,)), layers.Dense(1), layers.BatchNormalization()])
    average, start = Average(live, "average", lambda step: 0.75), live.get_weights()
    live.set_weights([each + 1 for each in start])
    average.update(1.0)
    live.set_weights([each + 0.25 for each in start])
    np.testing.assert_allclose(average.network(ops.ones((1, 2))), live(ops.ones((1, 2))), atol=1e-6)


def test_dropout_is_new_in_each_pass_and_step_and_is_fixed_by_them():
    student = GivenClassifier("c", own_networks.classifier((8, 8, 1), 3), (8, 8, 1), 3, False)

    def passes(step, draws):
        variables.reseed([student], Draws(0, step))
        return [np.asarray(student(X, draws=draws, training=True).logits) for _ in range(2)]

    first, again, later = (passes(step, Draws(0, 0)) for step in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(*first) and not np.allclose(first[0], later[0])
    assert np.array_equal(*passes(1, None))  # as vat needs


class Wrapping(keras.Model):
    """Keras cannot describe it."""

    def __init__(self, size):
        super().__init__()
        self.head = layers.Dense(size["classes"].item())

    def call(self, x):
        return self.head(ops.reshape(x, (-1, 64)))


def with_a_lambda():
    return keras.Sequential([layers.Lambda(lambda x: 2 * x), layers.Flatten(), layers.Dense(3)])


@pytest.mark.parametrize("make", [lambda: Wrapping({"classes": np.array(3)}), with_a_lambda])
def test_a_model_that_is_only_code_trains_and_is_asked_for_again(make, tmp_path):
    model = fit(tmp_path, classifier=make)
    assert (
        json.loads((tmp_path / "config.json").read_text())["given"]["classifier"]["architecture"]
        is None
    )
    with pytest.raises(UserError, match="give it again as classifier="):
        r3cgan_tf.load(tmp_path)
    again = r3cgan_tf.load(tmp_path, classifier=make)
    assert np.array_equal(again.predict(IMAGES).probabilities, model.predict(IMAGES).probabilities)


OWN_CLASS = """
import keras

class Net(keras.Model):
    def __init__(self, classes, **options):
        super().__init__(**options)
        self.flat, self.head = keras.layers.Flatten(), keras.layers.Dense(classes)

    def call(self, x):
        return self.head(self.flat(x))

    def get_config(self):
        return {"classes": self.head.units}
"""


def test_a_class_of_the_users_is_imported_only_when_they_name_its_file(tmp_path):
    exec(OWN_CLASS, names := {"__name__": __name__})
    model = fit(tmp_path / "run", classifier=names["Net"](3))
    (tmp_path / "net.py").write_text(OWN_CLASS)
    Image.fromarray(IMAGES[0, ..., 0]).save(tmp_path / "a.png")
    command = "run.py", "predict", f"--run_dir={tmp_path}/run", f"--images={tmp_path}/a.png"
    refused, done = python(*command), python(*command, f"--code={tmp_path}/net.py")
    assert refused.returncode == 2 and "--code=FILE.py" in refused.stderr
    assert f"{model.predict(IMAGES[:1]).confidence[0]:.4f}"[:-1] in done.stdout, done.stderr


def test_what_a_layer_adapted_to_and_its_regulariser_and_constraint_hold(tmp_path):
    scaling, rule = layers.Normalization(), keras.constraints.NonNeg()
    scaling.adapt(np.asarray(X))
    head = layers.Dense(3, kernel_regularizer=keras.regularizers.L2(1e4), kernel_constraint=rule)
    own = keras.Sequential([keras.Input((8, 8, 1)), scaling, layers.Flatten(), head])
    model = fit(tmp_path, classifier=own, steps=60)
    said = r3cgan_tf.load(tmp_path).predict(IMAGES).probabilities
    np.testing.assert_allclose(said, model.predict(IMAGES).probabilities, atol=1e-6)
    kernel = saved_weights(tmp_path)["classifier/weight3"]
    assert 0 <= kernel.min() <= kernel.max() < 0.1 < head.kernel.numpy().max()


def test_an_activity_regulariser_is_a_term_of_its_player():
    def gradient(strength):
        head = layers.Dense(3, activity_regularizer=keras.regularizers.L2(strength))
        given = {"classifier": lambda *_: flat(head)}
        made = trainer(dataclasses.replace(settings(method="supervised"), given=given))
        gradients, outcome = tf.function(lambda: made.player_gradients(inputs()), autograph=False)()
        assert (outcome.losses["classifier"]["classifier_penalty"] > 0) == bool(strength)
        return np.linalg.norm(gradients["classifier"][0])

    assert gradient(1e3) > 100 * gradient(0.0)


def flat(*last):
    return keras.Sequential([layers.Flatten(), *last])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"classifier": lambda: flat(layers.Dense(3, "softmax"))}, "softmax"),
        ({"classifier": lambda: flat(layers.Dense(5))}, "Give 3 logits"),
        ({"classifier": lambda: own_networks.classifier((9, 9, 3), 3)}, r"batch of \(2, 8, 8, 1\)"),
        ({"classifier": "resnet"}, "must be a keras.Model"),
        ({"classifier": own_networks.classifier, "method": "m1"}, "no place for a classifier"),
        ({"generator": lambda: own_networks.generator((4, 4, 1), 3, 8), "method": "sngan"}, "4, 4"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_and_leaves_no_run(values, message, tmp_path):
    with pytest.raises(UserError, match=message):
        fit(tmp_path, **values)
    assert not (tmp_path / "config.json").exists()


@pytest.mark.parametrize("name", sweep())
def test_each_method_plays_with_the_networks_that_it_has_a_place_for(name):
    usual = assembly.build(settings(method=name), TASK)
    given = {role: own_networks.ALL[role] for role, part in PARTS.items() if hasattr(usual, part)}
    if "generator" in given and not usual.by_class:
        given["generator"] = lambda: keras.Sequential([layers.Dense(64), layers.Reshape((8, 8, 1))])
    if name == "tri_training":
        given["classifier"] = own_networks.ALL["classifier"]
    if name in ("ladder", "adversarial_dropout"):
        with pytest.raises(UserError, match="no place for a classifier"):
            method_with(name, **given)
        return
    method, y = method_with(name, **given), ops.one_hot(LABELS, 3)
    x = ops.cast(X, "bfloat16")
    for stage in method.stages():
        batch = Batch(x[:8], y[:8], x[8:24], 0 * y[8:24], ops.arange(8), ops.arange(8, 24))
        losses = stage.play(batch, Draws(0, 0), 0.5).losses
        assert np.isfinite([term for own in losses.values() for term in own.values()]).all()
