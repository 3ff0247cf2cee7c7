import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import SMALLEST, TASK, python, settings, sweep
from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import assembly
from r3cgan_tf.methods.contract import Batch
from r3cgan_tf.networks import filters, kernels
from r3cgan_tf.networks.layers import Dense
from r3cgan_tf.runs import presets
from r3cgan_tf.tensors import Draws


def task(size, channels, classes):
    return Task(size, channels, tuple(map(str, range(classes))), (1,) * classes, 5000)


def test_the_paper_preset_has_the_documented_sizes():
    game = assembly.build(presets.resolve("paper", {}), task(32, 3, 10))

    def count(*networks):
        return sum(np.prod(v.shape) for network in networks for v in network.trainable_weights)

    assert (count(game.g.live), count(game.c.student)) == (5_121_009, 3_121_802)
    assert [count(*d) for d in zip(game.d.trunks, game.d.heads, strict=True)] == [3_017_793] * 2


@pytest.mark.parametrize("preset", presets.NAMES)
@pytest.mark.parametrize(("size", "channels", "classes"), [(8, 1, 2), (27, 3, 1000), (128, 3, 3)])
def test_every_preset_plays_at_any_size(preset, size, channels, classes):
    small = {f"{part}_width": 4 for part in ("generator", "classifier", "discriminator")}
    small |= {f"{part}_batch": 2 for part in ("labelled", "unlabelled", "generated", "mixed")}
    game = assembly.build(presets.resolve(preset, small), task(size, channels, classes))
    game.initialise()
    x, y = ops.zeros((2, size, size, channels)), ops.one_hot([0, 1], classes)
    outcome = game.play(Batch(x, y, x, 0 * y), Draws(0, 0), 0.5)
    assert np.isfinite([v for terms in outcome.losses.values() for v in terms.values()]).all()
    assert game.generator(ops.zeros((2, game.settings.latent)), y).shape == x.shape


@pytest.mark.parametrize(("side", "size", "stride"), [(4, 3, 1), (7, 3, 2), (7, 4, 2), (8, 5, 2)])
def test_the_fast_kernel_gradient_is_the_true_one(rng, monkeypatch, side, size, stride):
    x = tf.constant(rng.standard_normal((3, side, side, 2), np.float32))
    kernel = tf.constant(rng.standard_normal((size, size, 2, 2), np.float32))

    def gradients(fast):
        monkeypatch.setattr(kernels, "_has_slow_kernel_gradient", lambda *_: fast)
        with tf.GradientTape() as tape:
            tape.watch([x, kernel])
            y = kernels.up_conv(kernels.conv(x, kernel, stride, "same"), kernel, 7)
            loss = tf.reduce_sum(tf.sin(y / 10))
        return tape.gradient(loss, [x, kernel])

    for fast, true in zip(gradients(True), gradients(False), strict=True):
        np.testing.assert_allclose(fast, true, atol=1e-3)


def test_repeating_is_upsampling_and_then_a_convolution(rng):
    x, kernel = (rng.standard_normal(s, np.float32) for s in [(1, 4, 4, 2), (3, 3, 2, 3)])
    expected = ops.conv(x.repeat(2, 1).repeat(2, 2), kernel[::-1, ::-1] / 2, padding="same")
    actual = kernels.up_conv(ops.array(x), filters.repeating(ops.array(kernel)), 8)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_spectral_norm_reaches_one_and_leaves_the_kernel_alone(rng):
    layer = Dense("dense", (6, 4), bias=False, spectral=True, gain=5)
    layer.initialise(rng)
    before = layer.kernel.numpy()
    for _ in range(50):
        effective = layer(ops.eye(6))
    assert np.linalg.norm(effective, 2) == pytest.approx(1, abs=1e-3)
    assert np.array_equal(layer.kernel.numpy(), before)


def test_variable_names_are_unique():
    game = assembly.build(presets.resolve("gpu", {"generator_width": 4}), task(8, 1, 2))
    assert len(game.variables()) == sum(len(network.weights) for network in game.networks())


def outputs(network):
    """Of one of the package's networks, on fixed inputs that suit it."""
    x = keras.random.uniform((2, 8, 8, 1), -1, 1, seed=0)
    z, y = ops.reshape(x, (2, -1))[:, :8], ops.one_hot([0, 2], 3)
    if "generator" in network.name:
        return network(z, y)
    return network([x], frozen=True)[0][-1] if "trunk" in network.name else network(x).logits


LOAD_EACH = """
import sys
from pathlib import Path
import r3cgan_tf.networks, keras, numpy as np
sys.path.insert(0, "tests")
from test_networks import outputs
for path in Path(sys.argv[1]).glob("*.keras"):
    np.save(path.with_suffix(".npy"), outputs(keras.saving.load_model(path)))
"""


def test_networks_save_as_keras_files_and_load_in_a_fresh_process(tmp_path, rng):
    expected = {}
    for preset in presets.NAMES:
        game = assembly.build(settings(preset, **SMALLEST), TASK)
        for network in (game.classifier, game.generator, game.d.trunks[0]):
            for weight in network.weights:
                weight.assign(rng.uniform(0.01, 0.2, weight.shape))
            network.save(tmp_path / f"{preset}-{network.name}.keras")
            expected[f"{preset}-{network.name}.npy"] = outputs(network)
    done = python("-c", LOAD_EACH, tmp_path)
    assert done.returncode == 0, done.stderr
    for name, answer in expected.items():
        np.testing.assert_allclose(np.load(tmp_path / name), answer, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", sweep())
def test_every_network_of_a_method_is_a_model_that_keras_can_save(name, tmp_path):
    method = assembly.build(settings(method=name, **SMALLEST), TASK)
    method.initialise()
    for network in method.networks():
        network.save(tmp_path / "a.keras")
        kind = {type(network).__name__: type(network)}
        loaded = keras.saving.load_model(tmp_path / "a.keras", kind)
        pairs = zip(network.get_weights(), loaded.get_weights(), strict=True)
        assert isinstance(loaded, keras.Model) and all(np.array_equal(*pair) for pair in pairs)
