"""From a folder with wrong labels and strays to sorted photos, by the commands."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALLEST, TINY, blocks, load, same_weights, stopping_at, weights
from helpers import labels as labels_of
from PIL import Image

import r3cgan_tf
from r3cgan_tf import UserError
from r3cgan_tf.backbones import features
from r3cgan_tf.cli.main import main
from r3cgan_tf.training import batches

CLASSES = ["=a", "b", "unknown"]
IMAGES, LABELS = blocks(150, size=14)
WRONG, STRAYS = "labelled/b/0.png", [f"unlabelled/stray{i}.png" for i in range(8)]
TRAIN = TINY | SMALLEST | {"method": "sngan", "steps": 20}


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels[..., 0]).save(path)


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """The backbone's features are its pixels, so that the truth is known."""
    import keras

    home = tmp_path_factory.mktemp("sorting")
    for i, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        folder = f"photos/labelled/{CLASSES[label]}" if i < 30 else "photos/unlabelled"
        save(home / (f"photos/{WRONG}" if i == 0 else f"{folder}/{i}.png"), image)
    for name, image in zip(STRAYS, IMAGES[1::3], strict=False):
        save(home / "photos" / name, image.swapaxes(0, 1))
    pixels = keras.Sequential([keras.Input((14, 14, 3)), keras.layers.Flatten()])
    pixels.save(home / "pixels.keras")
    values = TRAIN | {"backbone": home / "pixels.keras", "classifier_size": 14}
    r3cgan_tf.fit(home / "photos", run_dir=home / "run", **values)
    return home


@pytest.fixture(autouse=True)
def home(begun, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(begun / "run", "run")


def run(command, *flags):
    return main([command, "--run_dir=run", *flags])


def test_train_ends_with_an_estimate_and_keeps_strays_from_the_game(begun, capsys):
    assert run("train") == 0 and "Estimated error: 0." in capsys.readouterr().out
    estimate = json.loads(Path("run/summary.json").read_text())["estimated_error"]
    assert estimate["low"] == 0 and estimate["value"] < 1 and 5 < estimate["high"] < 15
    guesses = dict(
        zip(
            load(begun / "photos").train.files,
            weights(Path("run"))["guesses/rows/labels"],
            strict=True,
        )
    )
    assert {guesses[name] for name in STRAYS} == {-1} and list(guesses.values()).count(-1) < 16


def test_audit_finds_the_wrong_label():
    assert run("audit", "--out=a.csv") == 0
    first, second, *others = table("a.csv")
    assert list(first.values())[:3] == [WRONG, "b", "'=a"] and len(others) == 28
    assert float(first["doubt"]) > 0.5 > float(second["doubt"])


def test_the_command_and_the_api_agree_on_what_is_unknown(begun):
    assert run("predict", f"--images={begun}/photos", "--out=p.csv") == 0
    rows = table("p.csv")
    assert list(rows[0]) == ["file", "label", "confidence", "novelty", "unknown"]
    unknown = {row["file"] for row in rows if row["unknown"] == "true"}
    assert set(STRAYS) <= unknown and len(unknown) < 8 + 5
    said = r3cgan_tf.load("run").predict([Image.open(begun / "photos" / r["file"]) for r in rows])
    for column in ("confidence", "novelty"):
        np.testing.assert_allclose(
            [float(r[column]) for r in rows], getattr(said, column), atol=1e-5
        )
    assert said.unknown.sum() == len(unknown)


@pytest.mark.parametrize("kind", ["copies", "links"])
def test_sorting_moves_nothing_collides_with_nothing_and_undoes_no_correction(kind):
    for name, image in {"x/1": IMAGES[0], "y/1": IMAGES[3], "2": IMAGES[2]}.items():
        save(f"new/{name}.png", image)
    save("new/3.png", IMAGES[1].swapaxes(0, 1))
    command = "predict", "--images=new", "--sort_into=sorted", f"--sort_as={kind}"

    def found():
        return {
            p.relative_to("sorted").as_posix(): p.read_bytes() for p in Path("sorted").glob("*/*")
        }

    assert run(*command) == 0
    origins = {"=a/1.png": "x/1", "=a/1-2.png": "y/1", "unknown/2.png": "2", "_unknown/3.png": "3"}
    assert found() == {name: Path(f"new/{old}.png").read_bytes() for name, old in origins.items()}
    assert Path("sorted/=a/1.png").is_symlink() == (kind == "links")
    Path("sorted/=a/1.png").rename("sorted/unknown/1.png")
    save("new/4.png", IMAGES[4])
    before = found()
    assert run(*command, "--sure=1") == 0 and found().keys() - before.keys() == {"unsure/4.png"}
    assert run("predict", "--images=new", "--sort_into=new/sorted") == 2


def test_a_round_of_review_trains_on_cached_features_and_asks_nothing_twice(monkeypatch, capsys):
    monkeypatch.setattr(features, "compiled", lambda *_: None)
    assert run("review", "--count=6") == 0
    command, picks = capsys.readouterr().out.splitlines()[-1], table("run/review.csv")
    names = [row["file"] for row in picks]
    assert len(set(names) - set(STRAYS)) == 6 and all(n.startswith("unlabelled/") for n in names)
    rows = [f"{name},{CLASSES[int(Path(name).stem) % 3]}" for name in names]
    rows += [f"{WRONG},'=a", f"{STRAYS[0]},(no class)"]
    Path("more_labels.csv").write_text("\n".join(["file,label", *rows]))
    assert main([word for word in shlex.split(command) if word.startswith("--")]) == 0
    Path("more_labels.csv").unlink()  # the run has its own copy
    model = r3cgan_tf.load("run-round2")
    assert (sum(model.record.task.label_counts), model.record.task.images) == (36, 157)
    assert model.summary["estimated_error"]["labels"] == 30
    assert main(["review", "--run_dir=run-round2", "--count=200"]) == 0
    assert "0 labels to check" in capsys.readouterr().out
    assert not {row["file"] for row in table("run-round2/review.csv")} & {*names, STRAYS[0]}


def test_with_no_label_the_first_batch_is_varied_and_its_table_names_the_classes():
    for i, image in enumerate(IMAGES[:60]):
        save(f"pile/{i}.png", image)
    assert main(["review", "--dataset=pile", "--run_dir=first", "--count=3"]) == 0
    names = [row["file"] for row in table("first/review.csv")]
    assert sorted(int(name[:-4]) % 3 for name in names) == [0, 1, 2]
    data = load("pile", more_labels=f"file,label\n{names[0]},p\n{names[1]},q\n{names[2]},\n")
    assert {k: v for k, v in labels_of(data, data.train).items() if v} == {
        names[0]: "p",
        names[1]: "q",
    }
    with pytest.raises(UserError, match="only labelled class"):
        load("pile", more_labels=f"{names[0]},p")


def test_from_scratch_the_estimate_is_of_labels_that_were_not_yet_learnt(monkeypatch):
    few, drawn = np.where(np.arange(150) < 60, LABELS, -1), []
    values = TINY | {"method": "supervised", "steps": 100}
    at = batches.Batches.at

    def noted(self, step):
        drawn.append((step, at(self, step)))
        return drawn[-1][1]

    monkeypatch.setattr(batches.Batches, "at", noted)
    estimate = r3cgan_tf.fit(IMAGES, few, run_dir="whole", **values).summary["estimated_error"]
    early = {row for step, x in drawn if step < 85 for row in [*x.rows_l, *x.rows_u]}
    held = set(range(150)) - early
    assert estimate["labels"] == len(held) == 12 and estimate["value"] < 20
    assert held <= {row for step, x in drawn for row in x.rows_l}
    r3cgan_tf.fit(IMAGES, few, run_dir="parts", callbacks=[stopping_at(90)], **values)
    assert (
        r3cgan_tf.fit(IMAGES, few, run_dir="parts", **values).summary["estimated_error"] == estimate
    )
    assert same_weights(Path("whole"), Path("parts"))
