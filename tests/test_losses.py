"""Each loss term and each augmentation against its formula in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy.special import expit, log_softmax

from r3cgan_tf import augment, losses
from r3cgan_tf.methods.parts.guesses import Alignment
from r3cgan_tf.methods.parts.moments import MomentCritic
from r3cgan_tf.tensors import Draws, orthogonalised


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance)


def test_cross_entropy(rng):
    logits, targets = normal(rng, 6, 4), rng.dirichlet(np.ones(4), 6).astype("float32")
    close(losses.cross_entropy(targets, logits), -(targets * log_softmax(logits, 1)).sum(1).mean())


def test_binary_cross_entropy(rng):
    logits, t = normal(rng, 6), np.float32([0, 1, 1, 0, 1, 0])
    d = expit(logits)
    close(losses.binary_cross_entropy(t, logits), -np.mean(t * np.log(d) + (1 - t) * np.log(1 - d)))
    close(losses.binary_cross_entropy(0, np.float32([200])), 200)


def test_mean_squared_error(rng):
    a, b = normal(rng, 2, 5, 3)
    close(losses.mean_squared_error(a, b), np.mean((a - b) ** 2))


def test_equation_9(rng):
    confidence, (d1, d2) = rng.random(5, np.float32), normal(rng, 2, 5)
    expected = np.mean(confidence * (np.log(1 - expit(d1)) + np.log(1 - expit(d2))))
    close(losses.classifier_adversarial(confidence, d1, d2), expected)


def test_moment_gap(rng):
    (real, generated), labels = normal(rng, 2, 6, 2, 2, 3), np.array([0, 1, 0, 0, 2, 1])

    def moments(x):
        rows = np.stack([x[i] - 0.7 * x[labels == k].mean(0) for i, k in enumerate(labels)])
        return np.einsum("nhwa,nhwb->ab", rows, rows) / 24

    scale = np.sqrt(np.diag(moments(real)))
    centring = losses.within_class(ops.one_hot(labels, 3), 0.7)
    gap = losses.moment_gap(ops.array(real), ops.array(generated), centring)
    close(gap, (moments(generated) - moments(real)) / np.outer(scale, scale))


def test_the_moment_critic_sees_collapse_within_classes(rng):
    labels = np.arange(64) % 4
    means = 3 * normal(rng, 4, 2, 2, 5)[labels]

    def score(spread):
        critic = MomentCritic("critic", [5])
        for _ in range(10):
            real, generated = (ops.array(means + s * normal(rng, 64, 2, 2, 5)) for s in (1, spread))
            last = float(critic([real], [generated], ops.one_hot(labels, 4)))
        return last

    assert score(0) > 3 * abs(score(1))


def test_alignment_lowers_an_overused_class():
    align = Alignment(2, 1.0)
    for _ in range(400):
        belief = align(ops.array([[2.0, 0.0]]), counts=(1, 3))
    close(belief, [[0.25, 0.75]], 0.01)


@pytest.mark.parametrize(
    ("shares", "least", "most"),
    [
        ([0.27, 0.23, 0.25, 0.25], 0.99, 1),
        ([0.34, 0.32, 0.18, 0.16], 0, 0.2),
        ([0.3, 0.3, 0.38, 0.02], 0, 0.05),
    ],
)
def test_free_alignment_mends_small_gaps_and_believes_large_ones(shares, least, most):
    logits, pulls = ops.log(ops.array([shares])), []
    for free in (True, False):
        align = Alignment(4, 1.0, free)
        align.usual.assign(np.float32(shares))
        odds = np.log(align(logits, counts=(5, 5, 5, 5))) - np.log(shares)
        pulls.append(np.ptp(odds))
    assert least < pulls[0] / pulls[1] < most


@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
def test_orthogonalised_keeps_directions_and_evens_their_size(rng, shape):
    left, _, right = np.linalg.svd(normal(rng, *shape), full_matrices=False)
    matrix = (left * np.geomspace(1, 0.05, 8, dtype="float32")) @ right
    core = left.T @ np.asarray(orthogonalised(ops.array(matrix), "float32")) @ right.T
    close(core, np.diag(np.diag(core)), 1e-3)
    assert np.all((np.diag(core) > 0.6) & (np.diag(core) < 1.3))


@given(st.integers(8, 20), st.sampled_from([1, 3]), st.floats(0, 1, width=32), st.integers(0, 99))
def test_cutmix_pastes_a_square_and_reports_its_true_area(size, channels, gamma, step):
    a = ops.zeros((3, size, size, channels))
    mixed, share = augment.cutmix(a, a + 1, ops.full((3,), gamma), Draws(0, step))
    for image, kept in zip(np.asarray(mixed), np.asarray(share), strict=True):
        rows, columns = image.any((1, 2)), image.any((0, 2))
        assert rows.sum() == columns.sum() == pytest.approx(size * np.sqrt(1 - gamma), abs=0.501)
        assert image.sum() == rows.sum() ** 2 * channels
        close(kept, 1 - image.mean())


@pytest.mark.parametrize("alpha", [0.1, 0.2, 2.0])
def test_mixup_shares_follow_the_beta_distribution(alpha):
    ones = ops.ones((20000, 1, 1, 1))
    mixed, share = augment.mix("mixup", ones, 0 * ones, alpha, Draws(0, 0))
    close(np.ravel(mixed), share)
    close([np.mean(share), np.var(share)], [0.5, 1 / (8 * alpha + 4)], 0.01)


@pytest.mark.parametrize("flip", [False, True])
def test_moves_are_whole_shifts_and_mirror_only_when_asked(rng, flip):
    image = normal(rng, 16, 16, 3)
    padded = np.pad(image, ((2, 2), (2, 2), (0, 0)), "edge")
    shifts = {padded[i : i + 16, j : j + 16].tobytes() for i in range(5) for j in range(5)}
    moved = augment.move(
        ops.array(np.tile(image, (99, 1, 1, 1))), Draws(0, 0), flip=flip, shift=1 / 8
    )
    plain = [x.tobytes() in shifts for x in np.asarray(moved)]
    mirrored = [x[:, ::-1].tobytes() in shifts for x in np.asarray(moved)]
    assert all(np.logical_xor(plain, mirrored)) and any(mirrored) == flip
    assert len(np.unique(moved, axis=0)) > 20


def test_binary_cross_entropy_takes_soft_targets(rng):
    logits, targets = 3 * normal(rng, 9), rng.random(9, np.float32)
    p = 1 / (1 + np.exp(-logits.astype(float)))
    expected = -np.mean(targets * np.log(p) + (1 - targets) * np.log(1 - p))
    close(losses.binary_cross_entropy(targets, logits), expected)
