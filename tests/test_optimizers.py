"""Each group of weights learns at the rate that is logged for it."""

import dataclasses

import keras
import numpy as np
import pytest
from helpers import TASK, settings
from keras import layers, ops

from r3cgan_tf.methods import assembly
from r3cgan_tf.networks import Group, groups
from r3cgan_tf.tensors import orthogonalised
from r3cgan_tf.training.optimizers import PlayerOptimizer


def stepped(player="classifier", given=None, **changes):
    """The first step, half way along the schedule: its logs, and each group's weights' moves."""
    made = dataclasses.replace(settings(**changes), given=assembly.makers(given or {}))
    (method := assembly.build(made, TASK)).initialise()
    own, weights = groups.of_player(method.players[player]), method.trainable(player)
    optimizer = PlayerOptimizer(player, made, method.tuning(player), own, "float32")
    optimizer.build(weights)
    before = {id(each): each.numpy() for each in weights}
    gradients = {id(each): keras.random.normal(each.shape, seed=1) for each in weights}
    logs = {k: float(v) for k, v in optimizer.learn(list(gradients.values()), 0.5).items()}
    return logs, {
        group.name: [
            (before[id(v)], gradients[id(v)], before[id(v)] - v.numpy()) for v in group.variables
        ]
        for group in own
    }


def check_adam(moves, rate, decay=0):
    for weight, gradient, move in moves:
        expected = rate * (np.sign(gradient) + decay * weight * (weight.ndim > 1))
        np.testing.assert_allclose(move, expected, atol=rate / 100, rtol=0.02)


def test_muon_moves_hidden_kernels_and_adam_the_rest_at_its_own_rate():
    logs, moves = stepped(classifier_lr=0.04, head_lr=0.002, classifier_decay=0.5)
    rates = logs["learning_rate/classifier"], logs["learning_rate/classifier/head"]
    assert rates == pytest.approx((0.02, 0.001))
    check_adam(moves["head"], 0.001)
    assert {weight.ndim for weight, *_ in moves["hidden"]} == {4}
    for weight, gradient, move in moves["hidden"]:
        matrix = ops.reshape(gradient, (-1, weight.shape[-1]))
        update = 0.2 * max(matrix.shape) ** 0.5 * np.asarray(orthogonalised(matrix, "float32"))
        np.testing.assert_allclose(
            move, 0.02 * (update.reshape(move.shape) + 0.5 * weight), atol=1e-5
        )


@pytest.mark.parametrize(
    ("name", "player"), [("m1", "classifier"), ("m2", "generator"), ("dcgan", "classifier")]
)
def test_a_player_with_no_hidden_kernel_has_the_rate_of_its_flag(name, player):
    logs, moves = stepped(player, method=name, **{f"{player}_lr": 0.04})
    assert [v for k, v in logs.items() if "learning_rate" in k] == pytest.approx([0.02])
    check_adam(moves["head"], 0.02)


def test_under_adam_every_group_has_the_players_rate_and_kernels_decay():
    logs, moves = stepped(optimizer="adam", classifier_lr=0.04, classifier_decay=2)
    assert [v for k, v in logs.items() if "learning_rate" in k] == pytest.approx([0.02])
    check_adam(moves["hidden"] + moves["head"], 0.02, decay=2)


def test_a_users_model_may_declare_its_groups():
    own = keras.Sequential(
        [keras.Input((8, 8, 1)), layers.Flatten(), layers.Dense(4), layers.Dense(3)]
    )
    _, moves = stepped(given={"classifier": own})
    assert [weight.shape for weight, *_ in moves["hidden"]] == [(64, 4)]
    own.parameter_groups = lambda: [Group("backbone", own.layers[1].weights, scale=0.1)]
    logs, moves = stepped(given={"classifier": own}, classifier_lr=0.04)
    rates = logs["learning_rate/classifier/backbone"], logs["learning_rate/classifier"]
    assert rates == pytest.approx((0.002, 0.02))
    check_adam(moves["backbone"], 0.002)
    check_adam(moves["head"], 0.02)
