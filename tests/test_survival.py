"""Faults in the middle of a run, and starting from an old one."""

import errno
import json
import os
import shutil
import signal
import time

import numpy as np
import pytest
from helpers import TINY, as_flags, blocks, same_weights, started, wait_for, weights
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

import r3cgan_tf
from r3cgan_tf import UserError
from r3cgan_tf.cli.main import main
from r3cgan_tf.data.dataset import Split
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.methods.conditional import r3cgan
from r3cgan_tf.methods.supervised import Supervised
from r3cgan_tf.runs.folder import Checkpoint, Position, RunFolder
from r3cgan_tf.training import monitor
from r3cgan_tf.training.variety import COLLAPSED, Variety

IMAGES, LABELS = blocks(60)
FEW = np.where(np.arange(60) < 7, LABELS, -1)


def fit(run_dir, labels=FEW, **changes):
    return r3cgan_tf.fit(IMAGES, labels, run_dir=run_dir, **TINY | changes)


def test_a_live_run_serves_and_survives_ctrl_c_and_kill(tmp_path, capsys):
    np.savez(tmp_path / "a.npz", x_train=IMAGES, y_train=FEW)
    values = TINY | {"dataset": tmp_path / "a.npz", "steps": 200, "method": "m2"}
    folder = RunFolder(tmp_path / "run")
    train = [*as_flags(values), f"--run_dir={folder.path}", "--checkpoint_seconds=0"]
    with started("run.py", *train) as process:
        wait_for(folder.saved, process)
        process.send_signal(signal.SIGSTOP)  # alive and holding the folder, for as long as needed
        assert main(["sample", f"--run_dir={folder.path}", f"--out={tmp_path}/out"]) == 0
        assert main(train) == 2
        told = capsys.readouterr().err
        assert "is not finished" in told and "Another process" in told
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        assert "and saved" in process.communicate(timeout=30)[1] and process.returncode == 130
    before = folder.saved()
    with started("run.py", *train) as process:
        wait_for(lambda: folder.saved() != before, process)
        time.sleep(0.05)
    assert process.returncode == -signal.SIGKILL
    assert main(train[:-1]) == main([*as_flags(values), f"--run_dir={tmp_path}/whole"]) == 0
    assert "Resuming" in capsys.readouterr().err
    assert same_weights(folder.path, tmp_path / "whole")
    assert folder.samples.read_bytes() == (tmp_path / "whole/samples.png").read_bytes()


def test_a_full_disk_keeps_the_last_checkpoints(tmp_path, monkeypatch):
    savez = np.savez

    def fills_up(file, **arrays):
        if arrays["position"].step == 5:
            file.write(b"half")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        savez(file, **arrays)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"No space left.*kept"):
        patch.setattr(np, "savez", fills_up)
        fit(tmp_path, method="supervised", steps=6, checkpoint_seconds=0)
    assert len(list((tmp_path / "checkpoints").iterdir())) == 3
    assert r3cgan_tf.load(tmp_path).step == 4
    assert fit(tmp_path, method="supervised", steps=6).step == 6


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_never_gives_wrong_weights(tmp_path_factory, place, change, cut):
    folder = RunFolder(tmp_path_factory.mktemp("damage"))
    for step in (1, 2):
        folder.save(Checkpoint(Position(step), {"a": np.full(40, step), "b": np.full(9, step)}))
    content = bytearray(folder.saved()[0].read_bytes())
    content[(at := int(place * len(content)))] ^= change
    folder.saved()[0].write_bytes(content[:at] if cut else content)
    (step, *_), arrays = folder.latest()
    assert arrays["a"].tolist() == [step] * 40 and arrays["b"].tolist() == [step] * 9


def test_a_reader_follows_a_run_that_moves_on(tmp_path, monkeypatch, capsys):
    folder, saved = RunFolder(tmp_path), RunFolder.saved
    folder.save(Checkpoint(Position(9), {}))
    stale = [[folder.checkpoints / "step-000000001.npz"]]
    monkeypatch.setattr(RunFolder, "saved", lambda self: stale.pop() if stale else saved(self))
    assert folder.latest().position.step == 9 and not capsys.readouterr().err


def test_a_checkpoint_with_a_pickle_runs_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder := RunFolder(tmp_path)).checkpoints.mkdir()
    np.savez(folder.checkpoints / "step-1.npz", position=[1], a=np.array([Payload()]))
    with pytest.raises(UserError, match="can be read"):
        folder.latest()
    assert not (tmp_path / "ran").exists()


def spoil(monkeypatch, when, loss):
    """At these points of the run, a loss that is not finite, or else only its gradient."""
    play = Supervised.play

    def spoilt(self, batch, draws, progress):
        outcome = play(self, batch, draws, progress)
        bad = ops.cast(when(progress), "float32")
        zero = 0 * ops.sum(self.c.student.head.kernel)
        term = ops.log(1 - bad) + zero if loss else ops.sqrt(zero + 1 - bad)
        outcome.losses["classifier"]["spoilt"] = term
        return outcome

    monkeypatch.setattr(Supervised, "play", spoilt)


def test_a_step_with_a_bad_gradient_changes_nothing(tmp_path, monkeypatch, capsys):
    spoil(monkeypatch, lambda progress: progress == 0.25, loss=False)
    fit(tmp_path, method="supervised", checkpoint_seconds=0)
    assert "Skipped step 2: gradient_norm/classifier" in capsys.readouterr().err
    assert [path.stem[-1] for path in RunFolder(tmp_path).saved()] == ["4", "3", "1"]
    assert weights(tmp_path)["optimizer/classifier/0"] == 3  # its count of updates


def test_lasting_divergence_names_the_term_and_keeps_a_checkpoint(tmp_path, monkeypatch):
    spoil(monkeypatch, lambda progress: progress >= 0.5, loss=True)
    with pytest.raises(UserError, match="diverged: classifier/spoilt"):
        fit(tmp_path, method="supervised", checkpoint_seconds=0)
    model = r3cgan_tf.load(tmp_path)
    assert model.step == 2 and np.isfinite(model.predict(IMAGES).probabilities).all()


def test_variety_is_low_only_for_a_class_that_lost_it(rng):
    images = rng.integers(0, 256, (40, 8, 8, 1), np.uint8)
    images[2:20:4] = 7  # a class whose real images are all the same
    labels = np.where(np.arange(40) < 20, np.arange(40) % 4, -1)
    labels[7::4] = -1  # and one with a single label
    tiles = rng.integers(0, 256, (4, 10, 8, 8, 1), np.uint8)
    tiles[1:] = tiles[1:, :1]
    low = Variety(Split(images, labels), 4).of(tiles) < COLLAPSED
    assert low.tolist() == [False, True, False, True]
    of_no_class = Variety(Split(images, labels), 0).of
    assert of_no_class(tiles[:1]) > COLLAPSED > of_no_class(tiles[1:2])


def test_collapse_is_reported(trained, tmp_path, monkeypatch, capsys):
    assert r3cgan_tf.load(trained).summary["collapsed_classes"] == []
    images = Sampler.images
    monkeypatch.setattr(Sampler, "images", lambda self, y, z: images(self, y, 0 * z))
    assert fit(tmp_path / "a").summary["collapsed_classes"] == ["0", "1", "2"]
    assert "within 3 of the classes" in capsys.readouterr().err
    assert fit(tmp_path / "free", method="m1").summary["collapsed_classes"] == ["unlabelled"]
    assert "Collapse: samples hardly vary. Train for longer." in capsys.readouterr().err


def test_a_generator_that_waits_its_turn_has_not_collapsed(tmp_path, monkeypatch):
    told, told_by, report = [], [], monitor.Monitor.report

    def noting(self, position, progress, logs):
        self._next_look = 0
        report(self, position, progress, logs)
        told_by.append(any("Collapse" in each for each in told))

    monkeypatch.setattr(monitor.Monitor, "report", noting)
    monkeypatch.setattr(monitor, "tell", told.append)
    monkeypatch.setattr(Variety, "of", lambda self, tiles: np.zeros(len(tiles)))
    monkeypatch.setattr(r3cgan, "_MANY_LABELS", 1)
    monkeypatch.setattr(r3cgan, "_STEPS_PER_LABEL", 1)
    fit(tmp_path / "a", head_start=0.5, steps=8)
    assert told_by == [False] * 6 + [True] * 2


def test_init_from_starts_a_new_run_at_the_old_weights(trained, odd_names, tmp_path):
    images, labels = blocks(200, classes=5, size=12, channels=3)
    names, old = np.array(odd_names)[labels], tmp_path / "old"
    r3cgan_tf.load(trained).save(old)

    def again(names=names, **changes):
        values = TINY | {"steps": 1, "init_from": old} | changes
        return r3cgan_tf.fit(images, names, images ^ 1, names, run_dir=tmp_path / "new", **values)

    with pytest.raises(UserError, match="--latent was 8 and is 9"):
        again(latent=9)
    with pytest.raises(UserError, match="same classes"):
        again(labels)
    assert not (tmp_path / "new").exists()
    model = again()
    assert model.step == 1 and model.summary["test_error"] < 10
    assert json.loads((tmp_path / "new/config.json").read_text())["init_from"] == str(old)
    shutil.rmtree(old)
    assert again().summary == model.summary
    with pytest.raises(UserError, match="--init_from="):
        again(init_from=trained)
