import csv
import json
import re

import numpy as np
import pytest
from helpers import ROOT, TINY, as_flags, blocks, examples, python, write_tree
from PIL import Image
from scipy.stats import truncnorm

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.data.tables import from_text
from r3cgan_tf.inference.sampler import truncated
from r3cgan_tf.runs import presets


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_folder_trains_quietly_and_says_what_comes_next(tmp_path):
    data = write_tree(tmp_path / "data", "a/1.png", "b/1.png", "b/2.png", "unlabelled/1.png")
    done = python("run.py", *as_flags(TINY | {"dataset": data, "run_dir": tmp_path / "run"}))
    assert done.returncode == 0, done.stderr
    assert not re.search(r"WARNING|oneDNN|cuda|Warning", done.stderr)
    assert "3 labelled, 1 unlabelled and 0 test" in done.stderr and "a (1), b (2)" in done.stderr
    assert "Training:" in done.stderr and "No test split" in done.stdout
    assert f"sample --run_dir={tmp_path}/run" in done.stdout
    assert Image.open(tmp_path / "run/samples.png").size == (540, 108)


@pytest.mark.sweep
def test_compare_is_quiet_too(tmp_path):
    data = write_tree(tmp_path / "data", "a/1.png", "b/1.png")
    values = TINY | {"dataset": data, "out": tmp_path / "out", "methods": "supervised"}
    done = python("run.py", "compare", *as_flags(values))
    assert done.returncode == 0, done.stderr
    assert not re.search(r"WARNING|oneDNN|cuda|Warning", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--minuets=3", "Did you mean: minutes"),
        ("--steps=many", "steps"),
        ("--alpha=-1", "--alpha must be"),
        ("--minutes=nan", "--minutes must be"),
        ("--steps=3 --minutes=1", "Give one"),
        ("--preset=fast", "paper"),
        ("--image_size=500", "8 to 256"),
        ("--dataset=cifar", "cifar10"),
        ("--dataset=.", "inside the data"),
        ("trian", "'trian' is out of place"),
        ("sample --out=x", "--run_dir is required"),
        ("export --out=x --run_dir=tests", "not a run folder"),
        ("--dataset=", "--dataset is empty"),
        ("--method=nowhere.py", "no file"),
        ("--method=json:loads", "subclass of Method"),
        ("--replicas=0", "--replicas must be"),
        ("--checkpoint_seconds=nan", "--checkpoint_seconds must be"),
        ("--init_from=tests --preset=cpu", "not a run folder"),
        ("sample --run_dir=x --out=x --truncation=-1", "--truncation must be"),
        ("evaluate --run_dir=x --samples=3", "--samples must be"),
        ("evaluate --run_dir=x --extractor_path=nowhere", "does not exist"),
        ("compare --methods=r3cgan,gan", "--method must be"),
        ("compare --sweep=alpha", "FLAG=A,B"),
        ("compare --sweep=alpah=1,2", "Did you mean: alpha"),
        ("compare --sweep=alpha=1,1", "its own name"),
        ("predict --run_dir=x --images=nowhere", "does not exist"),
    ],
)
def test_a_mistake_gets_one_message(capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(ROOT)
    assert main(arguments.split()) == 2
    told = capsys.readouterr().err
    assert message in told and len(told.splitlines()) <= 2


def test_help_and_mistakes_do_not_wait_for_keras():
    script = """
import sys
from r3cgan_tf.cli.main import main
assert (main(["--method=vat", "--help"]), main(["--alpha=0"]), main(["sample", "-h"])) == (0, 2, 0)
assert main(["--method=vat", "--radius=9"]) == main(["--raduis=1"]) == 2
assert not {"keras", "tensorflow", "sklearn"} & set(sys.modules)
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert "--labelled_batch" in done.stdout and "--per_class" in done.stdout


def test_typed_flags_win_over_the_preset():
    settings = presets.resolve("cpu", {"steps": 7, "latent": 5})
    assert (settings.steps, settings.minutes, settings.latent) == (7, 0, 5)
    assert settings.networks == "compact"


def test_inspect_with_a_flag_file(tmp_path, capsys):
    data = write_tree(tmp_path / "data", "a/1.png", "a/2.png", "b/1.png", "test/b/1.png")
    (data / "b/empty.jpg").touch()
    (tmp_path / "my.flags").write_text(f"--dataset={data}\n--labels=2\n")
    assert main(["inspect", f"--flagfile={tmp_path}/my.flags", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "classes": ["a", "b"],
        "labelled": 2,
        "unlabelled": 1,
        "validation": 0,
        "test": 1,
        "levels": [0, 200],
        "notes": [],
        "shape": [8, 8, 3],
        "skipped": [{"file": "b/empty.jpg", "reason": "empty file"}],
        "by_class": {
            "a": {"labelled": 1, "validation": 0, "test": 0},
            "b": {"labelled": 1, "validation": 0, "test": 1},
        },
        "in_both_splits": [],
    }
    assert main(["inspect", f"--dataset={data}"]) == 0
    assert "b/empty.jpg: empty file" in capsys.readouterr().out


def test_sample_writes_only_under_out(trained, tmp_path):
    assert main(["sample", f"--run_dir={trained}", "--per_class=3", f"--out={tmp_path}/out"]) == 0
    written = list(tmp_path.rglob("*.png"))
    assert len(written) == 15 and {path.parent.parent for path in written} == {tmp_path / "out"}
    first = Image.open(min((tmp_path / "out" / "é 猫").iterdir()))
    np.testing.assert_allclose(first, r3cgan_tf.load(trained).sample("é 猫")[0], atol=1)


def test_truncation_narrows_z_and_the_samples(trained, rng):
    z = truncated(rng.standard_normal(20_000, np.float32), 1)
    assert np.abs(z).max() <= 1 and z.std() == pytest.approx(truncnorm(-1, 1).std(), abs=0.01)
    model = r3cgan_tf.load(trained)
    narrow, wide = (model.sample("<b>", 50, truncation=t).std(axis=0).mean() for t in (0.3, 0))
    assert narrow < wide / 2


def test_grids_and_animations(trained, tmp_path):
    command = ["sample", f"--run_dir={trained}", f"--out={tmp_path}", "--per_class=3"]
    for kind in ("grid", "z_animation", "class_animation"):
        assert main([*command, "--label=<b>", "--label=a, b", f"--format={kind}"]) == 0
    morph, grid, walk = map(Image.open, sorted(tmp_path.glob("[!.]*")))
    assert (grid.size, walk.size, morph.size) == ((162, 108), (162, 108), (162, 54))
    assert (walk.n_frames, morph.n_frames) == (60, 30)
    morph.seek(15)  # where it has reached the second class; a GIF has only 256 colours
    rows = np.asarray(grid, float).reshape(2, 54, 162, 3)
    away = np.abs(rows - np.asarray(morph.convert("RGB"))).mean(axis=(1, 2, 3))
    assert away[1] < 5 < away[0]


def test_predict(trained, tmp_path, capsys, odd_names):
    images, labels = blocks(10, classes=5, size=12, channels=3)
    (tmp_path / "in/sub").mkdir(parents=True)
    for i, image in enumerate(images):
        Image.fromarray(image).resize((24, 24)).save(tmp_path / f"in/sub/{i}.png")
    (tmp_path / "in/=broken.jpg").write_text("<html>")
    command = ["predict", f"--run_dir={trained}", f"--images={tmp_path}/in"]
    assert main([*command, f"--out={tmp_path}/all.csv"]) == 0
    *rows, broken = table(tmp_path / "all.csv")
    assert [row["file"] for row in rows] == [f"sub/{i}.png" for i in range(10)]
    assert [from_text(row["label"]) for row in rows] == [odd_names[label] for label in labels]
    assert rows[2]["label"] == "'=1+1"
    assert broken == {
        "file": "'=broken.jpg",
        "label": "",
        "confidence": "",
        "novelty": "",
        "unknown": "",
    }
    assert "1 files could not be read" in capsys.readouterr().err

    assert main([*command, f"--out={tmp_path}/all.csv", "--least_confident=3"]) == 0
    assert table(tmp_path / "all.csv") == sorted(rows, key=lambda row: row["confidence"])[:3]

    (tmp_path / "labels.csv").write_text("file,class\n")
    assert main([*command, f"--out={tmp_path}/labels.csv"]) == 2
    assert (tmp_path / "labels.csv").read_text() == "file,class\n"


def test_a_saved_model_loads_the_same(trained, tmp_path):
    model, images = r3cgan_tf.load(trained), blocks(5, size=30)[0]
    model.save(tmp_path / "copy")
    copy = r3cgan_tf.load(tmp_path / "copy")
    assert np.array_equal(copy.predict(images).probabilities, model.predict(images).probabilities)
    assert np.array_equal(copy.sample("<b>", 2, seed=4), model.sample("<b>", 2, seed=4))
    assert not np.array_equal(copy.sample("<b>", 2), model.sample("<b>", 2, seed=4))
    with pytest.raises(r3cgan_tf.UserError, match="already holds a run"):
        model.save(trained)


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    (example,) = examples("commands.md")
    monkeypatch.chdir(tmp_path)
    exec(example.replace("minutes=1", "steps=2, preset='cpu'"), names := {})
    assert names["sevens"].shape == (16, 8, 8, 1)
    assert set(names["guesses"].tolist()) <= set(range(10))
