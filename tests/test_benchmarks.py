"""The scripts behind docs/results.md that need no download, on the small digits."""

import functools
import importlib
import json

import numpy as np
import pytest
from helpers import ROOT, TINY

import r3cgan_tf
from r3cgan_tf.data import catalogue

DIGITS = catalogue.Request("digits", None)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize("held_out", [False, True])
def test_a_race_shows_neither_side_its_answers(script, monkeypatch, held_out):
    monkeypatch.setattr(race := script("race"), "HELD_OUT", 200)
    task, truth = race.split(DIGITS, 0, held_out)
    data = catalogue.read(DIGITS)
    source = data.train if held_out else data.test
    answers = dict(zip(map(bytes, source.images), source.labels, strict=True))
    scored = list(map(bytes, task["x_test"]))
    assert [answers[each] for each in scored] == truth.tolist()
    assert set(scored).isdisjoint(map(bytes, task["x_train"]))
    assert set(task) == {"x_train", "y_train", "x_test"}
    assert np.sum(task["y_train"] >= 0) == 50


def test_uneven_classes_are_trained_on_under_each_choice(script, monkeypatch, capsys):
    fit, calls = functools.partial(r3cgan_tf.fit, **TINY | {"method": "fixmatch"}), []

    def recorded(x, y, **settings):
        calls.append((settings["class_shares"], len(x), np.sum(y >= 0)))
        return fit(x, y, **settings)

    monkeypatch.setattr(r3cgan_tf, "fit", recorded)
    monkeypatch.setattr("sys.argv", ["", "class_shares", "digits", "--steps=2"])
    script("from_scratch").main()
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    assert [row["class_shares"] for row in rows] == ["free", "labelled"]
    kept, whole = calls[0][1], len(catalogue.read(DIGITS).train.labels)
    assert calls == [("free", kept, 50), ("labelled", kept, 50)] and kept < 0.6 * whole
