"""What a method declares, and methods that are not the package's."""

import json
import re

import numpy as np
import pytest
from helpers import (
    SMALLEST,
    TINY,
    as_flags,
    blocks,
    clone_with,
    examples,
    inputs,
    python,
    same_weights,
    settings,
    stopping_at,
    sweep,
    trainer,
    weights,
)
from PIL import Image

import r3cgan_tf
from r3cgan_tf import UserError
from r3cgan_tf.cli.main import main
from r3cgan_tf.config import Settings
from r3cgan_tf.methods import registry
from r3cgan_tf.methods.consistency.vat import VAT
from r3cgan_tf.methods.options import Criticised
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.runs import presets

IMAGES, LABELS = blocks(60)


def helped(capsys, *arguments):
    assert main(arguments) == 0
    return set(re.findall(r"^  --(\w+)", capsys.readouterr().out, re.MULTILINE))


def test_help_is_short_until_a_method_is_named(capsys):
    few, vat = helped(capsys, "train", "--help"), helped(capsys, "--method", "vat", "--help")
    assert {"dataset", "run_dir", "method", "minutes"} <= few and len(few) < 15
    assert vat - few >= {"radius", "classifier_lr"} and "latent" not in vat
    assert helped(capsys, "--helpfull") >= {"radius", "latent", "replicas"}


def test_an_option_that_the_method_does_not_read_is_named_and_left_out(capsys):
    typed = presets.understood({"method": "vat", "latent": 3, "radius": 1, "moment_weight": 2})
    assert typed == {"method": "vat", "radius": 1.0}
    assert "--method=vat does not read --latent, --moment_weight" in capsys.readouterr().err
    with pytest.raises(UserError, match="Did you mean radius"):
        r3cgan_tf.fit(IMAGES, LABELS, raduis=1)


@pytest.mark.parametrize("name", sweep())
def test_a_method_reads_every_option_that_it_declares(name, monkeypatch):
    """With every switch on. The common options, and a backbone's, are the trainer's to read."""
    declared, read = registry.options_of(name), set()
    assert declared.keys() == registry.settings_class(name).options().keys()
    on = {k: True for k, option in declared.items() if isinstance(option.default, bool)}
    made = trainer(settings(method=name, **SMALLEST | on))
    kind = type(made.settings)

    def noting(self, key):
        read.add(key)
        return object.__getattribute__(self, key)

    monkeypatch.setattr(kind, "__getattribute__", noting)
    monkeypatch.setattr(kind, "__post_init__", lambda self: None)
    monkeypatch.setattr(kind, "per_replica", lambda self, replicas: self)
    method = (made := trainer(made.settings)).method
    monkeypatch.setattr(made.driver, "gradients", lambda play, teams: (teams, play()[1]))
    for stage in range(len(method.stages())):
        made.player_gradients(inputs(), stage)
    if "Options" in vars(type(method)):
        assert not set(declared) - set(Criticised.options()) - read


def test_a_method_that_declares_no_options_has_those_of_every_method():
    class Bare(WithGenerator): ...

    class Gentler(VAT): ...

    lacking = registry.all_options().keys() - Bare.Options.options().keys()
    assert lacking == Criticised.options().keys() - Settings.options().keys()
    assert Bare.Options().r3_classifier
    assert (Gentler.Options().radius, Gentler.Options().threshold) == (0.2, 0.6)


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES ^ 1, y_test=LABELS)
    return TINY | {"dataset": tmp_path / "a.npz", "labels": 6, "run_dir": tmp_path / "run"}


def test_the_example_in_the_docs_learns_when_it_is_dropped_into_methods(tmp_path, data):
    run = clone_with(tmp_path, "acgan", examples("adding-a-method.md")[0])
    assert "--sureness" in python(run, "--method=acgan", "--help").stdout
    done = python(run, *as_flags(data | {"steps": 150, "method": "acgan", "sureness": 0.8}))
    assert done.returncode == 0, done.stderr
    model = r3cgan_tf.load(data["run_dir"])
    assert model.summary["test_error"] < 10 and model.record.settings["sureness"] == 0.8
    assert model.sample(1).shape == (1, 8, 8, 1)


OUTSIDE = """
import keras
from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Outcome, Tuning
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier


class Mimic(WithClassifier):
    class Options(options.Classifying):
        mimic_lr: float = options.number(0.01, "Of the mimic.")

    def __init__(self, settings, task):
        super().__init__(settings, task)
        layers = keras.layers.Flatten(), keras.layers.Dropout(0.5), keras.layers.Dense(task.classes)
        self.mimic = keras.Sequential([keras.Input(task.shape), *layers])
        self.players["mimic"], self.tunings["mimic"] = [self.mimic], Tuning(settings.mimic_lr)

    def play(self, batch, draws, progress):
        taught = keras.ops.softmax(self.c.teacher(batch.x_u, training=True).logits)
        copying = losses.cross_entropy(taught, self.mimic(batch.x_u, training=True))
        return Outcome({"classifier": self.c.learn(batch, draws)[0], "mimic": {"a": copying}}, {})


METHOD = Mimic
"""


def test_a_method_outside_the_package_has_its_own_options_and_players(tmp_path, data, capsys):
    (file := tmp_path / "mimic.py").write_text(OUTSIDE)
    assert "mimic_lr" in helped(capsys, f"--method={file}", "--help")
    values = data | {"optimizer": "adam", "mimic_lr": 0.02}
    assert main(as_flags(values | {"method": file, "run_dir": tmp_path / "whole"})) == 0
    assert weights(tmp_path / "whole")["optimizer/mimic/1"] == pytest.approx(0.02 * 0.25)
    dataset, stop = values.pop("dataset"), [stopping_at(2)]
    r3cgan_tf.fit(dataset, method=registry.named("Mimic"), callbacks=stop, **values)

    # A run folder never causes an import. Its served networks need none.
    run_dir = f"--run_dir={data['run_dir']}"
    refused = python("run.py", run_dir)
    assert refused.returncode == 2 and "--code=FILE.py" in refused.stderr
    done = python("run.py", run_dir, f"--code={file}")
    assert done.returncode == 0 and same_weights(tmp_path / "whole", data["run_dir"]), done.stderr
    del registry.OUTSIDE["Mimic"]
    Image.fromarray(IMAGES[0, ..., 0]).save(tmp_path / "a.png")
    assert main(["predict", run_dir, f"--images={tmp_path}/a.png"]) == 0
    assert (
        json.loads((data["run_dir"] / "config.json").read_text())["settings"]["method"] == "Mimic"
    )
