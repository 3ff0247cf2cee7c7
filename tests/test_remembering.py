"""What a method keeps between steps: rows for images, snapshots, and a schedule of its own."""

import dataclasses

import numpy as np
import pytest
from helpers import SMALLEST, TASK, TINY, blocks, inputs, settings, trainer, weights
from keras import ops

import r3cgan_tf
from r3cgan_tf import UserError
from r3cgan_tf.methods import assembly
from r3cgan_tf.methods.parts.memory import Latest


def followed(name, part, rounds):
    """The copy's last bias after each step, in which the student's is the step's number."""
    method = assembly.build(settings(method=name, teacher_decay=0, **SMALLEST), TASK)
    snapshots, found = getattr(method, part), []
    for step, passed in enumerate(rounds, 1):
        snapshots.enter(passed)
        method.c.student.head.bias.assign([step] * 3)
        method.follow(float(step), method.players)
        found.append(float(snapshots.network.head.bias[0]))
    return found


def test_a_labeller_stays_as_its_round_found_the_teacher():
    found = followed("self_training", "labeller", [0, 0.5, 1, 1.9, 3.2, 3.9])
    assert found == [1, 2, 3, 3, 5, 5]


def test_snapshots_count_equally_and_a_new_run_forgets_the_old_ones():
    found = followed("fast_swa", "swa", [-3, 1, 1.5, 2, 2.5, 7, 0, 1])
    assert found == pytest.approx([1, 2, 2, 3, 3, 4, 7, 8])


def test_a_players_own_schedule_sets_its_rate():
    made = trainer(settings(method="fast_swa", optimizer="adam", **SMALLEST))
    rates = [
        made.driver.settle(made.driver.step(inputs(3, progress)), 0, 4)["learning_rate/classifier"]
        for progress in (0.0, 0.74, 0.76)
    ]
    assert rates[0] == pytest.approx(0.1 * made.settings.classifier_lr) and rates[2] > 3 * rates[1]


def test_the_latest_rows_push_out_the_oldest():
    latest = Latest("rows", 3, 1)
    found = [np.ravel(latest(ops.array([[a], [a + 1]]))).tolist() for a in (1.0, 3.0, 5.0)]
    assert found == [[1, 2, 0, 0, 0], [3, 4, 1, 2, 0], [5, 6, 3, 4, 1]]


def test_a_new_run_on_other_images_remembers_none_of_the_old_ones(tmp_path):
    images, labels = blocks(60)
    values = TINY | SMALLEST | {"method": "temporal_ensembling", "optimizer": "adam", "steps": 1}
    r3cgan_tf.fit(images[:30], labels[:30], run_dir=tmp_path / "a", **values)
    r3cgan_tf.fit(images, labels, run_dir=tmp_path / "b", init_from=tmp_path / "a", **values)
    table = weights(tmp_path / "b")["guesses_ensemble/rows/ensemble"]
    assert table.shape == (60, 3) and table.any(axis=1).sum() == 16


def test_a_stream_or_too_large_a_table_is_refused():
    with pytest.raises(UserError, match="which is which"):
        r3cgan_tf.build((8, 8, 1), 3, method="temporal_ensembling")
    with pytest.raises(UserError, match="images times classes"):
        huge = dataclasses.replace(TASK, images=10**8)
        assembly.build(settings(method="temporal_ensembling"), huge)
