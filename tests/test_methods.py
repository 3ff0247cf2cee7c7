"""The contract, held against every method: training, resuming, sampling and export."""

import re
import shutil

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, SMALLEST, TASK, TINY, blocks, same_weights, settings, sweep, weights
from PIL import Image

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.config import Task
from r3cgan_tf.data.arrays import from_arrays
from r3cgan_tf.inference.predictor import classify
from r3cgan_tf.methods import assembly, registry
from r3cgan_tf.methods.contract import Batch
from r3cgan_tf.runs import presets
from r3cgan_tf.tensors import Draws, to_unit
from r3cgan_tf.training.batches import Batches

IMAGES, LABELS = blocks(60)
# Each step is saved. Of two stages, the first has two steps and the second has one.
EACH_STEP = TINY | SMALLEST | {"steps": 3, "checkpoint_seconds": 0}


@pytest.fixture(scope="module", params=sweep())
def run(request, tmp_path_factory):
    """A method's name, its run on data whose labels are mostly hidden, and that run's model."""
    name, path = request.param, tmp_path_factory.mktemp(request.param)
    test = IMAGES[:6] ^ 1, LABELS[:6]
    model = r3cgan_tf.fit(IMAGES, LABELS, *test, labels=6, run_dir=path, method=name, **EACH_STEP)
    return name, path, model


def test_no_step_is_skipped_and_every_network_learns(run):
    _, path, model = run
    last = weights(path)
    with np.load(path / "checkpoints/step-000000001.npz") as first:
        for network in (each for owned in model.method.players.values() for each in owned):
            own = [name for name in last if name.startswith(f"{network.name}/")]
            kernels = [name for name in own if name.endswith("kernel")]
            assert any(not np.array_equal(first[k], last[k]) for k in kernels), network.name
    stages = len(model.method.stages())
    # A step whose losses are not finite is undone, and its optimizer's count with it.
    counts = {int(last[f"optimizer/{player}/0"]) for player in model.method.players}
    assert counts == ({3} if stages == 1 else {2, 1})


def test_it_resumes_exactly_on_data_that_never_had_the_hidden_labels(run, tmp_path):
    name, path, _ = run
    again = shutil.copytree(path, tmp_path / "again")
    for later in (again / "summary.json", *again.glob("checkpoints/*[23].npz")):
        later.unlink()
    assert not same_weights(path, again)
    kept = from_arrays(IMAGES, LABELS).keep_labels(6, 0).train.labels
    r3cgan_tf.fit(IMAGES, kept, IMAGES[:6] ^ 1, LABELS[:6], run_dir=again, method=name, **EACH_STEP)
    assert same_weights(path, again)


def test_no_batch_carries_a_hidden_label(run):
    data = from_arrays(IMAGES, LABELS).keep_labels(6, 0).train
    batches, known = Batches(data, run[2].method.settings), IMAGES[data.labels >= 0]
    for x_l, y_l, x_u, y_u, rows_l, rows_u in map(batches.at, range(8)):
        assert np.array_equal(x_l, IMAGES[rows_l]) and np.array_equal(x_u, IMAGES[rows_u])
        labelled = np.concatenate([x_l[y_l >= 0], x_u[y_u >= 0]])
        assert (labelled[:, None] == known).all(axis=(2, 3, 4)).any(axis=1).all()


def test_it_exports_what_it_has_and_no_more(run, tmp_path, rng):
    model = run[2]
    served = tf.saved_model.load(str(model.export(tmp_path))).signatures
    expected = model.predict(IMAGES[:5]).probabilities
    for count in (1, 5):
        said = served["classify"](image=IMAGES[:count])["probabilities"]
        np.testing.assert_allclose(said, expected[:count], atol=1e-5)
    others = set(served) - {"serving_default", "classify", "classify_bytes"}
    if model.method.generator is None:
        assert not others
        return
    z, label = rng.standard_normal((2, 8), np.float32), np.array([2, 0], np.int32)
    end, given = ("_any", {}) if not model.method.by_class else ("", {"label": label})
    assert others == {f"generate{end}", f"sample{end}", f"sample{end}_bytes"}
    made = served[f"generate{end}"](z=z, **given)["image"]
    np.testing.assert_allclose(made, model.sampler.images(label, z), atol=1)
    assert served[f"sample{end}"](seed=label, **given)["image"].shape == (2, 8, 8, 1)


def test_sample_says_what_it_cannot_do(run, tmp_path, capsys):
    _, path, model = run
    command = ["sample", f"--run_dir={path}", f"--out={tmp_path}", "--per_class=2"]
    status, told = main(command), capsys.readouterr().err
    folders = sorted(file.parent.name for file in tmp_path.glob("*/*.png"))
    if model.method.generator is None:
        assert (status, folders) == (2, []) and "no generator" in told
    elif not model.method.by_class:
        assert (status, folders) == (0, ["unlabelled"] * 6) and "cannot generate by class" in told
        assert main([*command, "--label=1"]) == main([*command, "--format=class_animation"]) == 2
    else:
        assert (status, folders) == (0, list("001122")) and "cannot" not in told
    assert (path / "samples.png").exists() == (model.method.generator is not None)


@pytest.mark.parametrize("name", sweep())
def test_it_plays_as_on_a_gpu_with_odd_sizes_and_many_classes(name):
    typed = {k: v for k, v in (TINY | SMALLEST).items() if k != "preset"}
    typed |= {
        "method": name,
        "flip": True,
        "labelled_batch": 5,
        "unlabelled_batch": 16,
    }  # a stream may bring fewer
    preset = ("gpu", "paper")[list(registry.FILES).index(name) % 2]
    task = Task(13, 3, tuple("abcdefghijkl"), (1,) * 12, 30)
    method = assembly.build(presets.resolve(preset, typed), task)
    method.initialise()
    images, labels = blocks(8, classes=12, size=13, channels=3)
    x, y = to_unit(images, "bfloat16"), tf.one_hot(labels, 12)
    for stage in method.stages():
        batch = Batch(x[:5], y[:5], x[5:], 0 * y[5:], tf.range(5), tf.range(5, 8))
        losses = stage.play(batch, Draws(0, 0), 0.5).losses
        terms = [term for own in losses.values() for term in own.values()]
        assert np.isfinite(terms).all() and {term.dtype for term in terms} == {tf.float32}
    assert classify(method.classifier, True, images).probabilities.shape == (8, 12)


def test_the_table_in_the_docs_says_what_it_generates(run):
    name, _, model = run
    page = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    rows = dict(
        re.findall(r"^\| \[?`(\w+)`[^|\n]*\|[^|\n]*\|[^|\n]*\| ?(.*?) \|$", page, re.MULTILINE)
    )
    kind = "" if not model.sampler else "by class" if model.sampler.by_class else "no class"
    assert len(rows) > 20 and rows.get(name, kind) == kind


def test_an_average_rests_while_its_network_does(tmp_path):
    values = EACH_STEP | {"method": "dcgan", "steps": 4, "generator_average": 1}
    r3cgan_tf.fit(IMAGES, LABELS, run_dir=tmp_path, **values)
    last, average = weights(tmp_path), "average_generator/stem/kernel"
    assert not np.array_equal(last[average], last["generator/stem/kernel"])
    with np.load(tmp_path / "checkpoints/step-000000002.npz") as after_the_gan:
        assert np.array_equal(last[average], after_the_gan[average])


def test_no_method_is_written_on_top_of_another():
    methods = set(map(registry.named, registry.FILES))
    assert not [method for method in methods if methods & set(method.__mro__[1:])]


def test_a_classifier_whose_stage_has_not_come_is_not_used(tmp_path):
    model = r3cgan_tf.fit(IMAGES, LABELS, method="m1", **TINY | {"steps": 2})
    for use, argument in (
        (model.predict, IMAGES),
        (model.export, tmp_path),
        (model.save, tmp_path),
    ):
        with pytest.raises(r3cgan_tf.UserError, match="later stage"):
            use(argument)
    assert model.sample().shape == (1, 8, 8, 1)


def test_a_generator_with_no_classes_is_measured_reported_and_compared(tmp_path, small_inception):
    np.savez(tmp_path / "a.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES ^ 1, y_test=LABELS)
    plan = ["--extractor=tfgan_inception", f"--extractor_path={small_inception}", "--samples=30"]
    values = TINY | SMALLEST | {"dataset": tmp_path / "a.npz", "out": tmp_path, "labels": 6}
    flags = [f"--{name}={value}" for name, value in values.items()]
    assert main(["compare", "--methods=m1,m1_m2", *flags, *plan]) == 0
    assert Image.open(tmp_path / "comparison_samples.png").width > 500
    free, by_class = (tmp_path / "runs" / name / "seed0" for name in ("m1", "m1_m2"))
    for first, other in ((free, by_class), (by_class, free)):
        assert main(["report", f"--run_dir={first}", f"--beside={other}"]) == 0
        page = (first / "report.html").read_text()
        assert "Samples of no class" in page and "m1 cannot generate by class" in page
        assert ("Between classes" in page) == ("FID by class" in page) == (first == by_class)
    assert main(["evaluate", f"--run_dir={free}", *plan]) == 0
    assert main(["sample", f"--run_dir={free}", f"--out={tmp_path}", "--format=z_animation"]) == 0
    model = r3cgan_tf.load(free)
    assert model.sample(count=4).shape == (4, 8, 8, 1)
    with pytest.raises(r3cgan_tf.UserError, match="by class"):
        model.sample(1)
    with pytest.raises(r3cgan_tf.UserError, match="Give the class"):
        r3cgan_tf.load(by_class).sample()


def test_typed_settings_win_over_a_methods_own_and_those_over_the_presets():
    assert presets.resolve("cpu", {"method": "ict"}).mix == "mixup"
    assert presets.resolve("cpu", {"method": "ict", "mix": "cutmix"}).mix == "cutmix"
    assert presets.resolve("gpu", {"method": "m1"}).unlabelled_batch == 448


def test_each_stage_has_its_own_progress():
    method = assembly.build(settings(method="m1", pretraining=0.8), TASK)
    found = [method.stage_at(progress) for progress in (0, 0.4, 0.8, 0.9, 1)]
    np.testing.assert_allclose(found, [(0, 0), (0, 0.5), (1, 0), (1, 0.5), (1, 1)])
