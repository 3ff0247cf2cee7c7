"""G's game beside a pretrained critic. Only one test, marked `sweep`, downloads it."""

import dataclasses
import itertools
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    ROOT,
    TINY,
    as_flags,
    blocks,
    python,
    same_weights,
    stopping_at,
    weights,
    write_tree,
)
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from safetensors.numpy import load_file, save_file
from scipy.special import log_softmax

import r3cgan_tf
from r3cgan_tf import augment
from r3cgan_tf.backbones import codes, critics, sources
from r3cgan_tf.cli.main import main
from r3cgan_tf.data.dataset import Split
from r3cgan_tf.methods.contract import Batch
from r3cgan_tf.networks.critic import ResNetCritic
from r3cgan_tf.runs import presets
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Draws, to_unit
from r3cgan_tf.training import cluster
from r3cgan_tf.training.order import Order, prepare

IMAGES, LABELS = blocks(60, size=40)
FEW = np.where(np.arange(60) < 6, LABELS, -1)
BACKBONE = {"backbone": ROOT / "tests/tiny_dinov2", "classifier_size": 28}
SMALL = {k: v for k, v in TINY.items() if k != "classifier_width"} | BACKBONE


def write_critic(folder, width=2):
    """A narrow ResNet-50 of random weights, in timm's layout."""
    rng, arrays = np.random.default_rng(0), {}

    def add(conv, norm, inputs, outputs, size):
        kernel = rng.normal(0, (inputs * size**2) ** -0.5, (outputs, inputs, size, size))
        arrays[f"{conv}.weight"] = kernel
        for name in ("weight", "bias", "running_mean", "running_var"):
            arrays[f"{norm}.{name}"] = rng.uniform(0.5, 1, outputs)

    add("conv1", "bn1", 3, inputs := width, 7)
    for level, count in enumerate((3, 4, 6)):
        for block in (f"layer{level + 1}.{j}" for j in range(count)):
            sizes = itertools.pairwise([inputs, *[width << level] * 2, 4 * width << level])
            for i, (a, b) in enumerate(sizes, 1):
                add(f"{block}.conv{i}", f"{block}.bn{i}", a, b, 3 if i == 2 else 1)
            if block.endswith(".0"):
                add(f"{block}.downsample.0", f"{block}.downsample.1", inputs, b, 1)
            inputs = b
    save_file({k: v.astype(np.float32) for k, v in arrays.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    return folder


@pytest.fixture(scope="module")
def critic(tmp_path_factory):
    return write_critic(tmp_path_factory.mktemp("critic"))


@pytest.fixture(scope="module")
def npz(tmp_path_factory):
    np.savez(path := tmp_path_factory.mktemp("data") / "a.npz", x_train=IMAGES, y_train=FEW)
    return path


@pytest.fixture(scope="module")
def run(critic, npz, tmp_path_factory):
    """It was stopped, and went on when its critic's folder had gone."""
    home = tmp_path_factory.mktemp("run")
    own = shutil.copytree(critic, home / "critic")
    values = SMALL | {"critic": own, "precision": "float32", "callbacks": [stopping_at(2)]}
    r3cgan_tf.fit(npz, run_dir=home / "run", image_size=16, **values)
    shutil.rmtree(own)
    r3cgan_tf.fit(npz, run_dir=home / "run")
    return home / "run"


def planned(dataset, data=(), run_dir=None, init_from=None, **settings):
    data = {"dataset": str(dataset), **dict(data)}
    order = Order(BACKBONE | settings, data, run_dir, "cpu", init_from)
    return prepare(order, cluster.Cluster())


@pytest.mark.sweep
def test_the_critics_maps_are_those_of_keras_hubs_resnet():
    import keras
    import keras_hub

    source = sources.find(sources.RESNET50, sources.CRITIC)
    (ours := ResNetCritic("critic", 64)).load(load_file(source.path / "model.safetensors"))
    body = keras_hub.models.Backbone.from_preset(str(source.path))
    last = body.get_layer("stack2_block2_out").output
    theirs = keras.Model(body.input, [*list(body.pyramid_outputs.values())[:2], last])
    images = blocks(2, size=50, channels=3)[0]
    expected = theirs((images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    for found, wanted in zip(ours(to_unit(images)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-3)


def test_a_resume_is_exact_and_only_the_players_learn(run, critic, npz, tmp_path):
    r3cgan_tf.fit(npz, run_dir=tmp_path, image_size=16, critic=critic, precision="float32", **SMALL)
    assert same_weights(run, tmp_path)
    (start := ResNetCritic("critic", 2)).load(load_file(critic / "model.safetensors"))
    trained = r3cgan_tf.load(run).method.game.critic
    assert all(map(np.array_equal, start.get_weights(), trained.get_weights(), strict=True))
    grey = to_unit(IMAGES[:2])
    np.testing.assert_allclose(start(grey)[-1], start(np.repeat(grey, 3, -1))[-1], atol=1e-5)


def test_the_terms_are_their_formulas_and_no_gradient_of_g_meets_c(run, monkeypatch):
    method = r3cgan_tf.load(run).method
    game, seen = method.game, {}

    def record(name, network):
        call = network.call
        monkeypatch.setattr(
            network, "call", lambda *a, **k: keep(name, a, call(*a, **k)), raising=False
        )

    def keep(name, given, said):
        seen.setdefault(name, []).append((given, said))
        return said

    named = {"g": game.g.live, "d1": game.d1.head, "d2": game.d2, "probe": game.probe}
    for name, network in (named | {"c": method.student}).items():
        record(name, network)
    rows, y = np.arange(10, 26, dtype=np.int32), np.eye(3, dtype="f")[LABELS[10:26]]
    x = to_unit(blocks(16, size=16)[0])
    with tf.GradientTape() as tape:
        terms = game.play(Batch(x, y, x, ops.array(y), rows, rows), Draws(0, 0), 1.0).losses
        total = sum(terms["generator"].values())
    assert "c" not in seen
    learning = [variable.value for variable in game.trainable("generator")]
    assert all(np.abs(each).max() > 0 for each in tape.gradient(total, learning))

    own, z = game.codes.table.numpy()[rows[:8]], np.asarray(seen["g"][0][0][0])
    assert np.corrcoef(own.ravel(), z[:, :4].ravel())[0, 1] > 0.8
    (_, condition), ((real, generated), _) = seen["d2"][0]
    np.testing.assert_allclose(condition, np.hstack([y[:8], own / 2]), atol=1e-6)

    def loss(sign, *logits):
        return sum(np.logaddexp(0, -sign * np.asarray(each)).mean() for each in logits)

    d1, (of_generated, of_real) = seen["d1"][0][1], (said for _, said in seen["probe"])
    expected = {
        "d1": loss(1, d1[1]),
        "d2": loss(1, *generated),
        "semantic": -0.5 * (y[:8] * log_softmax(of_generated, 1)).sum(1).mean(),
        "d1_pseudo": loss(1, d1[0]),
        "d1_generated": loss(-1, d1[1]),
        "d2_pseudo": loss(1, *real),
        "d2_generated": loss(-1, *generated),
        "guessed": -(y[:8] * log_softmax(of_real, 1)).sum(1).mean(),
    }
    found = {k: float(v) for own in terms.values() for k, v in own.items()}
    assert {k: found[k] for k in expected} == pytest.approx(expected, rel=1e-4)
    assert found.keys() - expected.keys() == {"d1_mixed", "d1_moments", "d2_moments"}


def test_the_report_says_what_was_pretrained(run, small_inception):
    scoring = ["--extractor=tfgan_inception", f"--extractor_path={small_inception}", "--samples=20"]
    assert main(["report", f"--run_dir={run}", *scoring]) == 0
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "pretrained critic" in page and "Mixed images" in page


@given(st.lists(st.integers(1, 300), min_size=2, max_size=4), st.integers(1, 20))
def test_codes_are_finite_centred_and_no_longer_than_a_class_can_bear(sizes, units):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    features = np.random.default_rng(0).normal(size=(len(labels), units)) + 5 * labels[:, None]
    found = codes.of(features, labels, 12)
    for k, size in enumerate(sizes):
        own = found[labels == k]
        used = own[:, own.any(axis=0)]
        assert used.shape[1] <= min(units, 1.3 * np.log2(size) + 0.5)
        np.testing.assert_allclose(own.mean(axis=0), 0, atol=1e-4)
        if size > 100:
            np.testing.assert_allclose(used.T @ used / size, np.eye(used.shape[1]), atol=0.05)


def test_codes_follow_what_varies_within_classes_and_equal_pictures_have_none(rng):
    labels, tilt = np.arange(200) % 2, rng.normal(size=200)
    features = np.c_[9 * labels, 0.01 * rng.normal(size=200), tilt]
    assert np.corrcoef(codes.of(features, labels, 2)[:, 0], tilt)[0, 1] > 0.98
    assert not codes.of(np.ones((200, 3)), labels, 2).any()


def test_the_critic_sees_a_large_picture_as_it_would_a_small_one(critic):
    (network := ResNetCritic("critic", 2)).load(load_file(critic / "model.safetensors"))
    small = to_unit(blocks(2, size=64)[0])
    large = ops.repeat(ops.repeat(small, 4, axis=1), 4, axis=2)
    for a, b in zip(network(large), network(small), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3)


def test_samples_and_real_images_slide_alike():
    x, moves = to_unit(IMAGES[:2]), set()
    for step in range(12):
        a, b = map(np.asarray, augment.slide([x, 2 * x], Draws(0, step), 0.05))
        np.testing.assert_allclose(b, 2 * a)
        shifts = itertools.product(range(-2, 3), repeat=2)
        inner = np.s_[:, 2:-2, 2:-2]
        (move,) = (s for s in shifts if np.array_equal(np.roll(x, s, (1, 2))[inner], a[inner]))
        moves.add(move)
    assert len(moves) > 5


def test_auto_fetches_a_critic_only_beside_a_backbone_from_the_hub(
    critic, npz, monkeypatch, capsys
):
    record = planned(npz)[1]
    assert not record.task.critic and "--critic=resnet50" in capsys.readouterr().err
    assert record.settings["generator_width"] == 32
    find = sources.find
    monkeypatch.setattr(sources, "RESNET50", str(critic))
    monkeypatch.setattr(sources, "find", lambda *a: find(*a)._replace(address="hf://a/b"))
    record = planned(npz, latent=20, threshold=0.9)[1]
    assert record.task.critic and "does not read --threshold" in capsys.readouterr().err
    assert (record.settings["generator_width"], record.settings["latent"]) == (64, 20)
    assert not planned(npz, critic="none")[1].task.critic
    assert not planned(npz, method="triple_gan")[1].task.critic


@pytest.mark.parametrize("preset", presets.NAMES)
def test_every_preset_has_settings_for_a_critic(preset):
    plain, with_one = (presets.resolve(preset, {}, critic) for critic in (False, True))
    assert (plain != with_one) == (preset in ("cpu", "gpu"))


@pytest.mark.parametrize(
    ("minutes", "side", "count", "gpu", "expected"),
    [
        (59, 500, 10, False, 64),
        (60, 500, 10, False, 128),
        (240, 500, 10, False, 256),
        (240, 200, 10, False, 128),
        (60, 500, 10, True, 256),
        (60, 500, 50_000, True, 128),
        (0, 500, 10, True, 64),
    ],
)
def test_the_budget_and_the_pictures_decide_gs_size(
    monkeypatch, minutes, side, count, gpu, expected
):
    monkeypatch.setattr(runtime, "has_accelerator", lambda: gpu)
    monkeypatch.setattr(Split, "shapes", lambda _: [(side, 2 * side)])
    data = Split(np.broadcast_to(np.uint8(0), (count, 64, 64, 3)), np.zeros(count, np.int32))
    assert critics.affordable_size({"minutes": minutes}, data) == expected


def test_a_larger_size_is_kept_on_a_resume_and_by_a_run_that_starts_from_it(critic, tmp_path):
    names = [f"{name}/{i}.png" for name in "ab" for i in range(3)]
    photos, first = write_tree(tmp_path / "photos", *names, size=(200, 150)), tmp_path / "first"
    values = {"critic": critic, "minutes": 60, "fine_tune": "no"}
    assert planned(photos, {"image_size": 32}, **values)[1].task.size == 32
    _, record, data = planned(photos, run_dir=first, **values)
    assert record.task.size == 128 and data.train.images.shape == (6, 128, 128, 3)
    first.mkdir()
    (first / "config.json").write_text(json.dumps(record.as_config()))
    _, again, data = planned(photos, run_dir=first)
    assert again == record and data.train.images.shape[1] == 128
    later = planned(photos, init_from=first, minutes=1)[1]
    assert later.task == record.task and later.settings["generator_width"] == 64
    assert dataclasses.asdict(later.task.critic)["width"] == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--critic=nowhere"], "--critic=nowhere is no folder"),
        ([f"--critic={BACKBONE['backbone']}"], "cannot be used as a critic"),
        (["--critic=resnet50", "--backbone=none", "--classifier_size=0"], "needs a pretrained C"),
    ],
)
def test_mistakes_get_a_message_and_leave_no_run(npz, tmp_path, capsys, flags, message):
    assert main([f"--dataset={npz}", f"--run_dir={tmp_path}", *as_flags(BACKBONE), *flags]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "config.json").exists()


@pytest.mark.sweep
def test_a_run_can_start_from_one_on_other_images(run, tmp_path):
    values = {k: v for k, v in SMALL.items() if k not in BACKBONE} | {"steps": 3}
    r3cgan_tf.fit(IMAGES[:30], FEW[:30], run_dir=tmp_path, init_from=run, **values)
    assert weights(tmp_path)["guesses_codes/rows/codes"].shape == (30, 4)


@pytest.mark.sweep
@pytest.mark.parametrize("place", ["replicas", "jax"])
def test_it_trains_on_replicas_and_under_jax(critic, npz, tmp_path, place):
    values = SMALL | {"dataset": npz, "run_dir": tmp_path, "critic": critic, "fine_tune": "yes"}
    backend = {"KERAS_BACKEND": "jax"} if place == "jax" else {}
    done = python("run.py", *as_flags(values), f"--replicas={2 - len(backend)}", **backend)
    assert done.returncode == 0 and "Skipped" not in done.stderr, done.stderr
    assert r3cgan_tf.load(tmp_path).sample(0, 2).shape == (2, 40, 40, 1)
