"""What folders say of each image. `write_marked` explains the notation, in which ~ is a space."""

import json
import shutil

import pytest
from helpers import load, reading, write_marked, write_tree

from r3cgan_tf import UserError
from r3cgan_tf.cli.main import main

LAYOUTS = [
    "a/1.png=a a/2.JPG=a b/deep/1.png=b",
    "labelled/a/1.png=a labelled/b/1.png=b unlabelled/x/y/1.png=? test/a/1.png=a:test",
    "Labeled/a/1.png=a Labeled/b/1.png=b UNLABELED/1.png=? Val/b/1.png=b:test",
    "train/a/1.png=a train/b/1.png=b train/unlabelled/1.png=?",
    "a/1.png=a b/1.png=b unlabelled/a/1.png=? loose.png=? test/a/1.png=a:test",
    "wrap/more/a/1.png=a wrap/more/b/1.png=b",
    "cover.png=? set/train/a/1.png=a set/train/b/1.png=b set/test/b/1.png=b:test",
    "train/a/1.png=a train/b/1.png=b val/a/1.png=a:val test/a/1.png=a:test test/2.png=x",
    "train/a/1.png=a train/b/1.png=b valid/a/1.png=a:test test/test/1.png=x test/unknown/1.png=x",
    # Longer names.
    "training_set/training_set/a/1.png=a training_set/training_set/b/1.png=b "
    "test_set/test_set/b/1.png=b:test",
    "TrainImages/a/1.png=a TrainImages/b/1.png=b testdata/a/1.png=a:test val2017/b/1.png=b:val",
    "seg_train/a/1.png=a seg_train/b/1.png=b seg_test/a/1.png=a:test",
    "a/1.png=a b/1.png=b final~test/b/1.png=b:test",
    "train/a/1.png=a train/b/1.png=b held-out/b/1.png=b:test",
    "a/1.png=a b/1.png=b no_label/1.png=? Not~Labelled/1.png=? more_unlabeled_photos/1.png=?",
    "a_train/1.png=a a_test/1.png=a:test b_train/1.png=b b_test/1.png=b:test",
    # Other depths.
    "a/train/1.png=a a/test/1.png=a:test b/train/1.png=b b/val/1.png=b:val c/1.png=c",
    "a/1.png=a a/test/1.png=a:test b/1.png=b b/unlabelled/1.png=?",
    "images/train/a/1.png=a images/train/b/1.png=b images/val/a/1.png=a:test",
    "train/images/a/1.png=a train/images/b/1.png=b test/images/a/1.png=a:test",
    "train/a/images/1.png=a train/b/images/1.png=b test/a/images/1.png=a:test test/images/1.png=x",
    "labelled/train/a/1.png=a labelled/train/b/1.png=b labelled/test/a/1.png=a:test",
    "train/0/1.png=0 train/1/1.png=1 test/1/1.png=1:test",
    # Classes that sound like splits.
    "bus/1.png=bus train/1.png=train",
    "bus/1.png=bus train/1.png=train unlabelled/1.png=? test/train/1.png=train:test",
    "train/bus/1.png=bus train/train/1.png=train test/train/1.png=train:test",
    "bus/train/1.png=bus bus/test/1.png=bus:test "
    "train/train/1.png=train train/test/1.png=train:test",
    "beaker/1.png=beaker test~tube/1.png=test~tube freight~train/1.png=freight~train",
    "beaker/day/1.png=beaker test~tube/day/1.png=test~tube",
    "train/beaker/1.png=beaker train/test~tube/1.png=test~tube test/test~tube/1.png=test~tube:test",
    "valid/1.png=valid invalid/1.png=invalid",
    "contest/1.png=contest trainers/1.png=trainers photos/1.png=photos Val~Kilmer/1.png=Val~Kilmer",
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("zipped", [False, True])
def test_layouts(tmp_path, layout, zipped):
    expected = write_marked(path := tmp_path / "outer" / "my_test", layout)
    if zipped:
        write_tree(tmp_path / "outer", "__MACOSX/my_test/a/1.png")
        path = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "outer")
    assert reading(load(path), "my_test/") == expected


def test_clutter_is_ignored_and_numbers_sort_by_value(tmp_path):
    names = "10/1.png 9/1.png .ipynb_checkpoints/1.png 9/._1.png x/Thumbs.db"
    (write_tree(tmp_path, *names.split()) / "README.txt").write_text("Some photos.\n")
    data = load(tmp_path)
    assert (data.classes, data.train.files, data.skipped) == (
        ("9", "10"),
        ["10/1.png", "9/1.png"],
        (),
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("cats/1.png cats/2.png", "only labelled class is 'cats'"),
        ("1.png unlabelled/2.png", "No training image has a label"),
        ("train/a/1.png train/b/1.png test/c/1.png", "Test class 'c'"),
        ("train/a/1.png train/b/1.png extra/1.png", "--unlabelled_dir=extra.*--labelled_dir=train"),
        ("bus/day/1.png train/day/1.png", "both are classes"),
        ("a/1.png b/1.png test/1.png", r"--labelled_dir=\. .*--test_dir=test"),
        ("train/Cat/1.png train/b/1.png test/cat/1.png", "letter case"),
        ("notes.txt", "no image"),
        ("data.npz", "data.npz: give it as --dataset"),
        (" ".join(f"{i}/1.png" for i in range(1001)), "limit is 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_used_is_named(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        load(write_tree(tmp_path, *names.split()))


@pytest.mark.parametrize(
    ("layout", "flags"),
    [
        ("a/1.png=a b/1.png=b test/1.png=test no_label/1.png=no_label", {"labelled_dir": "."}),
        ("bus/day/1.png=bus train/day/1.png=train", {"labelled_dir": "."}),
        ("a/1.png=a b/1.png=b test/1.png=x", {"test_dir": "test"}),
        ("train/a/1.png=a train/b/1.png=b extra/1.png=?", {"unlabelled_dir": "extra"}),
        ("train/a/1.png=a train/b/1.png=b extra/1.png=x", {"labelled_dir": "train"}),
        ("train/a/1.png=a train/b/1.png=b test/1.png=?", {"unlabelled_dir": "test"}),
        ("train/a/1.png=a train/b/1.png=b val/a/1.png=a:val", {"validation_dir": "val"}),
        (
            "w/p/a/1.png=a w/p/b/1.png=b w/q/1.png=? w/r/a/1.png=a:val w/s/b/1.png=b:test "
            "w/test/a/1.png=x",
            {"labelled_dir": "p", "unlabelled_dir": "w/q", "validation_dir": "r", "test_dir": "s/"},
        ),
    ],
)
def test_a_flag_settles_it(tmp_path, layout, flags):
    expected = write_marked(tmp_path, layout)
    assert reading(load(tmp_path, **flags)) == expected


def test_places_may_lie_anywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_tree(tmp_path, "p/a/1.png", "p/b/1.png", "test/q/1.png", "r/b/1.png"))
    command = ["inspect", "--json", "--labelled_dir=p", "--unlabelled_dir=test/q"]
    assert main([*command, f"--test_dir={tmp_path}/r"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["classes"], facts["unlabelled"], facts["test"]) == (["a", "b"], 1, 1)
    for mistake in ("--test_dir=nowhere", "--test_dir=test/q", "--dataset=mnist"):
        assert main([*command, mistake]) == 2 and "_dir" in capsys.readouterr().err
