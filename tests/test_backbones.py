"""Only the tests marked `sweep` download. The others use a DINOv2 of random weights."""

import itertools
import json
import shutil
import socket
import sqlite3
import types

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, TINY, as_flags, blocks, python, same_weights, stopping_at, sweep, weights
from PIL import Image

import r3cgan_tf
from r3cgan_tf.backbones import budget, features, sources, trunks
from r3cgan_tf.cli.main import main
from r3cgan_tf.config import Task
from r3cgan_tf.data.catalogue import Request
from r3cgan_tf.methods import registry
from r3cgan_tf.methods.conditional import r3cgan
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support import runtime
from r3cgan_tf.training import cluster, feeds, loop
from r3cgan_tf.training.order import Order, prepare

FOLDER = ROOT / "tests/tiny_dinov2"
WITH = TINY | {"backbone": FOLDER, "classifier_size": 28, "image_size": 8}
IMAGES, LABELS = blocks(60, size=40)
FEW = np.where(np.arange(60) < 6, LABELS, -1)


@pytest.fixture
def tiny_is_the_default(monkeypatch):
    monkeypatch.setattr(sources, "SMALL", str(FOLDER))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """The class is the colour of the far left of a wide picture."""
    home, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for i in range(48):
        pixels = rng.integers(100, 130, (56, 112, 3), np.uint8)
        pixels[:, :24] = (255, 0, 0) if i % 2 else (0, 0, 255)
        place = "labelled" if i < 4 else "test" if i >= 36 else "unlabelled"
        folder = home / place / ("ab"[i % 2] * (place != "unlabelled"))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{i}.png")
    return home


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    """Its backbone's folder is gone."""
    home = tmp_path_factory.mktemp("run")
    own = shutil.copytree(FOLDER, home / "backbone")
    r3cgan_tf.fit(photos, run_dir=home / "run", **WITH | {"backbone": own})
    shutil.rmtree(own)
    return home / "run"


@pytest.mark.parametrize("name", sweep(["tiny", *sources.NAMED], always=["tiny"]))
def test_features_are_those_of_the_source_framework(name):
    source = sources.find(str(FOLDER) if name == "tiny" else name)
    network = PretrainedClassifier("c", json.dumps(trunks.arguments(source, 112, False)), 2)
    trunks.load(network, source)
    with np.load(ROOT / "tests/backbone_answers.npz") as answers:
        found = network.trunk(np.float32(answers["images"] / 127.5 - 1))
        np.testing.assert_allclose(found, answers[name], atol=1e-3)


def test_c_sees_the_whole_picture_at_its_own_size(run):
    model = r3cgan_tf.load(run)
    assert (model.predictor.shape, model.sample("a").shape) == ((28, 28, 3), (1, 8, 8, 3))
    assert model.summary["test_error"] == 0 and model.summary["backbone"].endswith("backbone")


def test_the_commands_and_the_export_need_only_the_run(run, photos, tmp_path, capsys):
    assert main(["predict", f"--run_dir={run}", f"--images={photos}/test"]) == 0
    rows = [line.split(",")[:3] for line in capsys.readouterr().out.splitlines()[1:]]
    assert len(rows) == 12 and all(file[0] == label for file, label, _ in rows)
    served = tf.saved_model.load(str(r3cgan_tf.load(run).export(tmp_path))).signatures
    contents = tf.constant([(photos / "test" / file).read_bytes() for file, *_ in rows])
    said = served["classify_bytes"](image_bytes=contents)["probabilities"].numpy()
    np.testing.assert_allclose(said.max(axis=1), [float(row[2]) for row in rows], atol=0.01)
    assert said.argmax(axis=1).tolist() == ["ab".index(label) for _, label, _ in rows]


def test_results_say_that_they_began_from_pretrained_weights(run, photos, small_inception, capsys):
    scoring = ["--extractor=tfgan_inception", f"--extractor_path={small_inception}", "--samples=20"]
    for command in (["train", f"--dataset={photos}"], ["evaluate", *scoring]):
        assert main([*command, f"--run_dir={run}"]) == 0
        assert "from pretrained" in capsys.readouterr().out
    assert main(["report", f"--run_dir={run}", *scoring]) == 0
    assert "from pretrained" in (run / "report.html").read_text(encoding="utf-8")


def test_the_game_is_given_cs_guesses_of_the_images_that_it_saw(monkeypatch, capsys):
    drawn, by_stage = [], feeds.by_stage

    def keep(*arguments):
        drawn.extend(by_stage(*arguments)[0].at(step) for step in range(4))
        raise KeyboardInterrupt

    monkeypatch.setattr(feeds, "by_stage", keep)
    with pytest.raises(KeyboardInterrupt):
        r3cgan_tf.fit(IMAGES, FEW, **WITH | {"steps": 2})
    assert "C saw 38 of the 60 images" in capsys.readouterr().err
    assert len({row for each in drawn for row in each.rows_u}) == 38
    for each in drawn:
        assert np.array_equal(each.y_u, LABELS[each.rows_u]) and each.x_u.shape == (16, 8, 8, 1)
        assert np.array_equal(each.y_l, LABELS[each.rows_l])


def test_fine_tuning_moves_only_the_last_blocks_and_resumes_exactly(tmp_path):
    values = WITH | {"method": "sngan", "optimizer": "adam", "fine_tune": "yes", "steps": 10}
    whole = r3cgan_tf.fit(IMAGES, FEW, run_dir=tmp_path / "whole", **values)
    assert np.array_equal(whole.predict(IMAGES).labels, LABELS)
    r3cgan_tf.fit(IMAGES, FEW, run_dir=tmp_path / "stopped", callbacks=[stopping_at(2)], **values)
    r3cgan_tf.fit(IMAGES, FEW, run_dir=tmp_path / "stopped")
    assert same_weights(tmp_path / "whole", tmp_path / "stopped")
    served = whole.predictor.network
    start = served.remade(name="start")
    trunks.load(start, sources.find(str(FOLDER)))
    blocks = zip(served.trunk.blocks, start.trunk.blocks, strict=True)
    gaps = [np.abs(a.up.kernel.numpy() - b.up.kernel.numpy()).max() for a, b in blocks]
    assert gaps[:2] == [0, 0] and 0 < gaps[2] < 1e-3


TAKERS = [name for name in registry.FILES if "backbone" in registry.options_of(name)]


@pytest.mark.parametrize("name", sweep(TAKERS, always=["fixmatch"]))
def test_each_method_that_takes_a_backbone_classifies_with_it(name):
    model = r3cgan_tf.fit(IMAGES, FEW, **WITH, method=name)
    assert isinstance(model.predictor.network, PretrainedClassifier)
    assert np.mean(model.predict(IMAGES).labels == LABELS) > 0.9


def test_a_keras_file_is_a_backbone_whose_batch_norm_stays_as_it_was(tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    parts = [layers.Conv2D(4, 3), layers.Conv2D(4, 3), layers.BatchNormalization()]
    own = keras.Sequential([keras.Input((20, 20, 3)), *parts, layers.Conv2D(8, 3), layers.ReLU()])
    parts[2].moving_mean.assign([0.1, -0.2, 0.3, 0.4])
    own.save(tmp_path / "own.keras")
    values = {"backbone": tmp_path / "own.keras", "fine_tune": "yes", "method": "supervised"}
    r3cgan_tf.fit(IMAGES, FEW, run_dir=tmp_path / "run", **TINY | values)
    (tmp_path / "own.keras").unlink()
    model = r3cgan_tf.load(tmp_path / "run")
    pairs = zip(model.predictor.network.trunk.own, own.get_weights(), strict=True)
    assert [np.array_equal(a.numpy(), b) for a, b in pairs] == [True] * 8 + [False] * 2
    assert np.mean(model.predict(IMAGES).labels == LABELS) > 0.9


def test_only_a_run_from_scratch_by_our_own_loop_has_a_head_start(monkeypatch):
    monkeypatch.setattr(r3cgan, "_MANY_LABELS", 1)
    guided = r3cgan_tf.fit(IMAGES, FEW, **WITH | {"steps": 1}).method
    assert guided.game.generator_start() > 0 == guided.generator_start()
    small = {name: value for name, value in TINY.items() if name != "steps"}
    assert r3cgan_tf.build((8, 8, 1), 3, **small).method.generator_start() == 0


def test_a_run_can_start_from_one_on_fewer_images(tmp_path):
    values = WITH | {"method": "sngan", "optimizer": "adam", "steps": 1}
    r3cgan_tf.fit(IMAGES[:30], FEW[:30], run_dir=tmp_path / "a", **values)
    values = {k: v for k, v in values.items() if k not in ("backbone", "classifier_size")}
    r3cgan_tf.fit(IMAGES, FEW, run_dir=tmp_path / "b", init_from=tmp_path / "a", **values)
    assert len(weights(tmp_path / "b")["guesses/rows/labels"]) == 60
    with pytest.raises(r3cgan_tf.UserError, match="its own --backbone"):
        r3cgan_tf.fit(IMAGES, FEW, init_from=tmp_path / "a", backbone="none", **values)


def test_features_are_cached_by_picture_and_a_pass_stops_at_its_deadline(tmp_path, monkeypatch):
    monkeypatch.setenv("R3CGAN_CACHE", str(tmp_path))
    monkeypatch.setattr(features, "_PIXELS_ON_CPU", 1)
    source = sources.find(str(FOLDER))
    network = PretrainedClassifier("c", json.dumps(trunks.arguments(source, 35, False)), 2)
    trunks.load(network, source)

    def extract(rows, deadline=np.inf):
        pictures = IMAGES[:, :35, :35].__getitem__
        return features.extract(network, pictures, rows, "float32", at_least=9, deadline=deadline)

    first = extract(np.arange(60), deadline=0)
    assert 9 <= len(first) < 20
    (file,) = tmp_path.glob("backbones/*")
    with sqlite3.connect(file) as cache:
        cache.execute("UPDATE kept SET value = ?", [np.ones(16, np.float32).tobytes()])
    again = extract(np.arange(60)[::-1])[::-1]
    assert (again == 1).all(axis=1).tolist() == [i < len(first) for i in range(60)]
    file.write_bytes(b"damaged" * 999)
    with pytest.raises(r3cgan_tf.UserError, match="Delete it"):
        extract(np.arange(9))
    network.trunk.blocks[0].up.bias.assign_add(np.ones(32))
    assert not (extract(np.arange(9)) == 1).any()


@pytest.mark.parametrize(("precision", "passes"), [("float32", 20), ("bfloat16", 60)])
def test_predict_runs_the_backbone_only_on_new_pictures(tmp_path, monkeypatch, precision, passes):
    monkeypatch.setenv("R3CGAN_CACHE", str(tmp_path / "cache"))
    model = r3cgan_tf.fit(IMAGES[:40], FEW[:40], precision=precision, **WITH)
    images, counts = IMAGES[np.random.default_rng(0).permutation(60)], []
    whole = model.predictor.compiled
    model.predictor.compiled = lambda x: counts.append(len(x)) or whole(x)
    warm = model.predict(images)
    assert sum(counts) == passes
    shutil.rmtree(tmp_path / "cache")
    cold = model.predict(images)
    assert sum(counts) == passes + 60 and not (tmp_path / "cache").exists()
    np.testing.assert_allclose(warm.probabilities, cold.probabilities, atol=1e-4)
    np.testing.assert_allclose(warm.novelty, cold.novelty, atol=1e-5)


def planned(dataset, preset="cpu", **settings):
    order = Order({"steps": 1} | settings, {"dataset": str(dataset)}, preset=preset)
    return prepare(order, cluster.Cluster())[1].task.backbone


def test_auto_is_for_own_pictures_of_over_32_pixels(tiny_is_the_default, photos, tmp_path):
    for side in (32, 33):
        np.savez(tmp_path / f"{side}.npz", x_train=IMAGES[:, :side, :side], y_train=FEW)
    assert planned(photos).side == 224 and planned(tmp_path / "33.npz")
    assert not planned(tmp_path / "32.npz") and not planned(photos, backbone="none")
    assert not planned("digits") and planned("digits", backbone=FOLDER)
    assert Request("facescrub100").is_public and Request("tfds:beans").is_public
    assert not planned(photos, method="m2") and not planned(photos, preset="paper")


@pytest.mark.parametrize(
    ("minutes", "images", "gpu", "expected"),
    [
        (5, 500, False, ("small", 224, False)),
        (5, 100_000, False, ("small", 224, False)),
        (0.75, 100_000, False, ("small", 168, False)),
        (0.1, 100_000, False, ("small", 112, False)),
        (30, 100_000, False, ("small", 224, True)),
        (30, 500, False, ("base", 224, True)),
        (1, 500, True, ("base", 224, True)),
    ],
)
def test_the_budget_decides(monkeypatch, minutes, images, gpu, expected):
    tiny = sources.find(str(FOLDER))
    monkeypatch.setattr(sources, "find", lambda name: tiny._replace(address=name))
    monkeypatch.setattr(runtime, "has_accelerator", lambda: gpu)
    monkeypatch.setattr(budget, "_seconds_for_an_image", lambda *_: 0.1)
    settings = {"backbone": "auto", "classifier_size": 0, "fine_tune": "auto", "precision": "auto"}
    plan = budget.plan(settings | {"minutes": minutes}, Task(64, 3, ("a", "b"), (5, 5), images))
    assert (plan.source.removeprefix("dinov2_"), plan.side, plan.fine_tuned) == expected


def test_minutes_cover_the_pass(tmp_path, monkeypatch):
    """The clock moves a second whenever the loop reads it, and 40 in the pass."""
    ticks, study = itertools.count(), loop.study.study

    def slow_study(*arguments):
        list(itertools.islice(ticks, 40))
        return study(*arguments)

    monkeypatch.setattr(loop, "time", types.SimpleNamespace(perf_counter=ticks.__next__))
    monkeypatch.setattr(loop.study, "study", slow_study)
    values = WITH | {"method": "supervised", "steps": 0, "minutes": 1, "classifier_size": 0}
    summary = r3cgan_tf.fit(IMAGES, FEW, **values).summary
    assert 60 <= summary["train_seconds"] <= 62 and 5 < summary["steps"] < 15


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backbone=nowhere"], "no folder with a config.json"),
        (["--backbone=none", "--classifier_size=224"], "for a pretrained C"),
        (["--classifier_size=513"], "from 0 to 512"),
        (["--backbone=cut"], "cannot be used as a backbone"),
    ],
)
def test_mistakes_get_a_message_and_leave_no_run(
    photos, tmp_path, monkeypatch, capsys, flags, message
):
    monkeypatch.chdir(tmp_path)
    (shutil.copytree(FOLDER, tmp_path / "cut") / "model.safetensors").write_bytes(b"half")
    assert main([f"--dataset={photos}", "--run_dir=run", "--steps=1", *flags]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "run/config.json").exists()


def test_with_no_network_and_no_weights_two_lines_say_what_to_do(photos, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {
            "HF_HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
        }
        done = python("run.py", f"--dataset={photos}", f"--run_dir={tmp_path}/run", **hub)
    first, second = done.stderr.strip().splitlines()
    assert done.returncode == 2 and "dinov2-small" in first and "--backbone=none" in second


@pytest.mark.sweep
@pytest.mark.parametrize("tuned", ["yes", "no"])
@pytest.mark.parametrize("place", ["replicas", "jax"])
def test_it_trains_on_replicas_and_under_jax(photos, tmp_path, place, tuned):
    values = WITH | {"dataset": photos, "run_dir": tmp_path, "fine_tune": tuned, "steps": 10}
    backend = {"KERAS_BACKEND": "jax"} if place == "jax" else {}
    done = python("run.py", *as_flags(values), f"--replicas={2 - len(backend)}", **backend)
    assert done.returncode == 0 and "Test error: 0.00%" in done.stdout, done.stderr
    assert r3cgan_tf.load(tmp_path).classifies
