"""The game of the paper: its terms, and the gradients that its players share a pass for."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from helpers import TASK, blocks, inputs, settings, trainer
from keras import ops
from playing import Played, labelled
from scipy.special import expit, log_softmax, softmax

from r3cgan_tf import augment
from r3cgan_tf.methods import assembly
from r3cgan_tf.methods.conditional import r3cgan
from r3cgan_tf.methods.contract import Batch
from r3cgan_tf.tensors import Draws, to_unit
from r3cgan_tf.training import optimizers

IMAGES, LABELS = blocks(24)
BATCH = Batch(
    to_unit(IMAGES[:8]), ops.one_hot(LABELS[:8], 3), to_unit(IMAGES[8:]), ops.zeros((16, 3))
)


@pytest.mark.parametrize("play", ["play", "play_fast"])
def test_every_term_is_the_papers(monkeypatch, play):
    """Eq. 1-16 in NumPy, from the networks' outputs alone. With no departure, both games are it."""
    game = assembly.build(settings("paper", dropout=0, shift=0, mixed_batch=8), TASK)
    game.initialise()
    game.c.teacher.initialise(np.random.default_rng(5))
    for _ in range(200):  # until the power iteration no longer moves the discriminators
        game.d.heads[0]([game.d.trunks[0]([BATCH.x_l])[0][-1]], [BATCH.y_l])
        game.d.heads[1]([game.d.trunks[1]([BATCH.x_l])[0][-1]], [BATCH.y_l])
    mixes, mix = [], augment.mix

    def recording(kind, a, b, alpha, draws):
        mixes.append((a, b, *mix(kind, a, b, alpha, draws)))
        return mixes[-1][2:]

    generated, generate = [], game.g.batch
    monkeypatch.setattr(augment, "mix", recording)
    monkeypatch.setattr(game.g, "batch", lambda *a: generated.append(generate(*a)) or generated[0])
    played = getattr(game, play)(BATCH, Draws(0, 0), 0.125).losses

    def c(x, network=game.c.student):
        return [np.asarray(each) for each in network(ops.array(x), training=True)[:2]]

    def d(i, x, y):
        features = game.d.trunks[i - 1]([x])[0][-1]
        return expit(np.asarray(game.d.heads[i - 1]([features], [ops.array(y, "float32")])[0]))

    def ce(targets, logits):
        return -(targets * log_softmax(logits, 1)).sum(1).mean()

    def mixed(targets, share):
        share = np.asarray(share)[:, None]
        return share * targets + (1 - share) * np.roll(targets, 1, 0)

    (x_z, y_z), (x_l, y_l, x_u, *_) = generated[0], BATCH
    (real, fake, x_s, gamma), (*_, mix_l, gamma_l), (*_, mix_u, gamma_u) = mixes
    # A third of the batch has labels, and so has about that share of the mixes.
    assert np.array_equal(real, np.vstack([x_l[:2], x_u[:6]])) and np.array_equal(fake, x_z)
    y_z, y_l, ramp, p = np.asarray(y_z), np.asarray(y_l), 0.25, softmax(c(x_u)[0], 1)
    y_u, t = np.eye(3)[p.argmax(1)], np.asarray(gamma) > 0.5
    d_s, (logits, features) = (
        d(1, x_s, np.where(t[:, None], np.vstack([y_l[:2], y_u[:6]]), y_z)),
        c(np.vstack([mix_l, mix_u])),
    )
    reward = np.log(1 - d(1, x_u, y_u)) + np.log(1 - d(2, x_u, y_u))
    semantic, taught = 0.1 * ramp * ce(y_z, c(x_z)[0]), c(x_u, game.c.teacher)[1]
    expected = {
        "generator": {
            "d1": -np.log(d(1, x_z, y_z)).mean(),
            "d2": -np.log(1 - d(2, x_z, y_z)).mean(),
            "semantic": semantic,
        },
        "classifier": {
            "labelled": ce(mixed(y_l, gamma_l), logits[:8]),
            "unlabelled": ramp * np.mean((mixed(taught, gamma_u) - features[8:]) ** 2),
            "adversarial": 0.01 * ramp * np.mean(p.max(1) * reward),
            "semantic": semantic,
        },
        "discriminators": {
            "d1_labelled": -np.log(d(1, x_l, y_l)).mean(),
            "d1_pseudo": -np.log(1 - d(1, x_u, y_u)).mean(),
            "d1_generated": -np.log(1 - d(1, x_z, y_z)).mean(),
            "d1_mixed": -np.log(np.where(t, d_s, 1 - d_s)).mean(),
            "d2_pseudo": -np.log(1 - d(2, x_u, y_u)).mean(),
            "d2_generated": -np.log(d(2, x_z, y_z)).mean(),
        },
    }
    for player, terms in expected.items():
        assert {k: float(v) for k, v in played[player].items()} == pytest.approx(terms, rel=1e-4)


@pytest.mark.parametrize(
    ("preset", "changes"), [("paper", {}), ("paper", {"semantic_weight": 1}), ("cpu", {})]
)
def test_shared_passes_give_each_player_its_own_gradient(preset, changes):
    made = trainer(settings(preset, precision="float32", **changes))
    game, variables = made.method, list(made.method.variables().values())
    game.play(BATCH, Draws(0, 2), 0.5)  # fills the running statistics
    start = [variable.numpy() for variable in variables]
    shared = tf.function(lambda: made.player_gradients(inputs())[0], autograph=False)()
    for player in game.players:
        for variable, value in zip(variables, start, strict=True):
            variable.assign(value)
        with tf.GradientTape() as tape:
            loss = sum(game.play(BATCH, Draws(0, 3), 0.5).losses[player].values())
        own = tape.gradient(loss, game.trainable(player))
        a, b = (np.concatenate([np.ravel(g) for g in each]) for each in (shared[player], own))
        assert 0 <= np.linalg.norm(a - b) < 1e-3 * np.linalg.norm(b)


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({"r3_classifier": False}, ["cutmix"]),
        ({"r3_discriminator": False}, ["cutmix"] * 2),
        ({"mix": "mixup", "alpha": 3}, ["mixup"] * 3),
    ],
)
def test_the_mixing_can_be_switched(monkeypatch, changes, kinds):
    game, calls, mix = assembly.build(settings("paper", **changes), TASK), [], augment.mix
    monkeypatch.setattr(augment, "mix", lambda *a: calls.append((a[0], a[3])) or mix(*a))
    terms = game.play(BATCH, Draws(0, 0), 0.5).losses["discriminators"]
    assert calls == [(kind, changes.get("alpha", 0.2)) for kind in kinds]
    assert ("d1_mixed" in terms) == changes.get("r3_discriminator", True)


@pytest.mark.parametrize(
    ("changes", "has_d2"),
    [
        ({}, False),
        ({"pseudo_pairs": "fake"}, True),
        ({"adversarial_weight": 0.01}, True),
        ({"method": "triangle_gan"}, True),
        ({"preset": "paper_small"}, True),
    ],
)
def test_d2_plays_only_where_it_has_a_question_of_its_own(changes, has_d2):
    game = assembly.build(settings(**changes), TASK)
    terms = game.play(BATCH, Draws(0, 0), 0.5).losses
    assert ("d2" in terms["generator"]) == (len(game.d.heads) == 2) == has_d2
    if {"method", "preset"} & set(changes):  # the whole triangle
        assert len(game.d.trunks) == 2 and "d1_labelled" in terms["discriminators"]
        assert {"adversarial", "semantic"} <= set(terms["classifier"])


@pytest.mark.parametrize(("progress", "distorts"), [(0.69, False), (0.71, True)])
def test_c_ends_on_strong_views_in_place_of_mixes(monkeypatch, progress, distorts):
    changes = {"distorted_share": 0.3, "shift": 0, "warp": 0, "threshold": 0, "alignment": 0}
    game = assembly.build(settings("cpu", **changes), TASK)
    game.initialise()
    monkeypatch.setattr(augment, "distort", lambda x, *_, **__: -x)
    terms = game.play(BATCH, Draws(0, 0), progress).losses["classifier"]
    guesses = np.argmax(game.c.teacher(BATCH.x_u, training=True).logits, axis=1)
    logits = game.c.student(ops.concatenate([BATCH.x_l, -BATCH.x_u]), training=True).logits
    costs = -log_softmax(logits, 1)[np.arange(24), [*LABELS[:8], *guesses]]
    for name, cost in {"labelled": costs[:8], "unlabelled": costs[8:]}.items():
        assert (float(terms[name]) == pytest.approx(cost.mean(), rel=1e-4)) == distorts


def test_a_head_start_is_a_stage_of_c_alone_on_unmixed_labels(monkeypatch):
    monkeypatch.setattr(r3cgan, "_MANY_LABELS", 1)
    played = Played("r3cgan", r3_classifier=True)
    played.check(classifier=labelled(played.said("classifier").logits))
    assert np.array_equal(played.given("classifier")[0], BATCH.x_l)
    assert played.calls.keys() == {"classifier", "teacher"}
    first, game = played.method.stages()
    assert first.players == ["classifier"] and "generator" in game.players


@pytest.mark.parametrize(
    ("labels", "changes", "share"),
    [
        (999, {}, 0),
        (4000, {"steps": 10_000}, 0.2),
        (4000, {"steps": 0, "epochs": 10}, 0.2),
        (4000, {"steps": 0, "minutes": 50}, 0.02),
        (16_000, {"steps": 0, "minutes": 5}, 0.33),
        (4000, {"head_start": 0}, 0),
    ],
)
def test_a_head_start_grows_with_the_labels_and_not_with_the_run(labels, changes, share):
    task = dataclasses.replace(TASK, label_counts=(labels - 2, 1, 1), images=16_000)
    game = assembly.build(settings(**changes), task)
    assert game.generator_start() == pytest.approx(share) and len(game.stages()) == 1 + bool(share)


def test_the_teacher_follows_equation_7():
    game = assembly.build(settings("paper"), TASK)
    game.c.student.head.bias.assign(np.ones(3))
    game.follow(5000.0, ["classifier"])
    np.testing.assert_allclose(game.c.teacher.head.bias, 0.01, atol=1e-6)


def test_the_papers_rates_fall_over_its_last_50_epochs():
    def rates(player):
        peak = assembly.build(settings("paper"), TASK).tuning(player).rate
        return [peak * float(optimizers.schedule("paper", player, e / 400)) for e in (0, 350, 375)]

    assert rates("generator") == pytest.approx([3e-4, 3e-4, 1.5e-4])
    assert rates("classifier") == pytest.approx([3e-3, 3e-3, 3e-3 * np.exp(-12.5 / 4)], rel=1e-4)


@pytest.mark.parametrize(
    "departure",
    [
        *({"alignment": 1}, {"moment_weight": 1}, {"distorted_share": 0.5}),
        *({"adversarial_weight": 0}, {"generated_weight": 0}),
        *({"unlabelled_target": "labels"}, {"pseudo_pairs": "real"}, {}),
    ],
)
def test_any_departure_and_no_less_leaves_the_papers_game(departure):
    game = assembly.build(settings("paper", **departure), TASK)
    game.play_fast = lambda *_: "fast"
    assert (game.play(BATCH, Draws(0, 0), 0.5) == "fast") == bool(departure)


def test_the_generators_average_spans_its_share_of_the_run():
    game = assembly.build(settings(generator_average=0.03), TASK)
    for weight in (game.g.live.stem.kernel, game.g.live.norms[0].mean):
        weight.assign(np.ones(weight.shape))
    game.follow(100.0, ["generator"])
    for average in (game.generator.stem.kernel, game.generator.norms[0].mean):
        np.testing.assert_allclose(average, 1 / 4)


def test_the_fast_game_shows_d1_true_labels_where_it_has_them_and_matches_moments(monkeypatch):
    game, shown = assembly.build(settings(), TASK), []
    game.initialise()
    contest = game.d.contest
    monkeypatch.setattr(game.d, "contest", lambda *a: shown.append(a) or contest(*a))
    game.c_moments, game.d_moments = (lambda *_: 2.0), (lambda *_: 3.0)
    guessed = np.argmax(game.c.teacher(BATCH.x_u, training=True).logits, axis=1)
    known = np.where(np.arange(16) < 4, (guessed + 1) % 3, -1)
    terms = game.play(BATCH._replace(y_u=ops.one_hot(known, 3)), Draws(0, 0), 0.5).losses
    labelled, pseudo, generated, *_ = shown[0]
    assert labelled is None and np.array_equal(np.argmax(pseudo.y[:4], axis=1), known[:4])
    assert np.array_equal(generated.y, pseudo.y[:8])
    assert (terms["generator"]["c_moments"], terms["generator"]["d_moments"]) == (10, 15)
