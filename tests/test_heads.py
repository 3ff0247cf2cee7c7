import numpy as np
import pytest
from hypothesis import given, strategies
from sklearn.preprocessing import normalize

from r3cgan_tf.backbones import head
from r3cgan_tf.backbones.study import in_order
from r3cgan_tf.data.dataset import turns
from r3cgan_tf.training.feeds import surest


def clusters(rng, counts, noise):
    truth = np.repeat(np.arange(len(counts)), counts)
    points = np.eye(len(counts), 64)[truth] + noise * rng.standard_normal((len(truth), 64))
    return normalize(points).astype(np.float32), truth


def few(truth, each):
    return np.where(turns(truth) < each, truth, -1)


def error(fitted, features, truth):
    return np.mean(fitted.head.scores(features).argmax(axis=1) != truth)


def alone(features, labels):
    return head.fit(features[labels >= 0], labels[labels >= 0], labels.max() + 1)


@pytest.mark.parametrize("counts", [(300, 300, 300), (800, 250, 80)])
def test_unlabelled_images_help_whatever_their_shares(rng, counts):
    features, truth = clusters(rng, counts, 0.22)
    labels, tests = few(truth, 3), clusters(rng, counts, 0.22)
    fitted = head.fit(features, labels, 3)
    assert error(fitted, *tests) < 0.5 * error(alone(features, labels), *tests)
    found = np.bincount(fitted.head.scores(features).argmax(axis=1))
    np.testing.assert_allclose(found, counts, rtol=0.15)


def test_a_class_with_many_labels_does_not_take_over(rng):
    features, truth = clusters(rng, (300,) * 3, 0.2)
    labels = np.where(truth == 0, few(truth, 60), few(truth, 2))
    assert np.mean(head.fit(features, labels, 3).head.scores(features).argmax(axis=1) == 0) < 0.36


def test_a_graph_that_the_labels_refute_is_not_trusted(rng):
    """Neighbours share a background, and the class is a faint mark that cuts across those."""
    features, _ = clusters(rng, [20] * 60, 0.02)
    truth = rng.integers(0, 2, len(features))
    features[:, -1] = 0.03 * (2 * truth - 1)
    labels = few(truth[order := rng.permutation(len(truth))], 150)
    features, truth = features[order], truth[order]
    fitted = head.fit(features, labels, 2)
    assert fitted.trust < 1
    assert error(fitted, features, truth) <= error(alone(features, labels), features, truth) + 0.02


def test_a_class_reaches_as_far_as_its_images_are_joined(rng):
    """Class 1 is a long arc whose labels are at one end. Its other end lies nearer to class 0."""
    angles = np.r_[rng.uniform(0, 0.3, 100), rng.uniform(0.7, 2.0, 300)]
    truth, arc = np.repeat([0, 1], [100, 300]), np.c_[np.cos(angles), np.sin(angles)]
    features = (np.pad(arc, ((0, 0), (0, 6))) + 0.02 * rng.standard_normal((400, 8))).astype("f4")
    labels = np.where((angles < 0.02) | (angles > 1.98), truth, -1)
    assert error(alone(features, labels), features, truth) > 0.1
    assert error(head.fit(features, labels, 2), features, truth) < 0.07


def test_confidence_follows_how_often_it_is_right(rng):
    for noise in (0.3, 0.6):
        features, truth = clusters(rng, (500,) * 3, noise)
        fitted, tests = head.fit(features, few(truth, 80), 3), clusters(rng, (500,) * 3, noise)
        confidence = fitted.head.probabilities(tests[0]).max(axis=1).mean()
        assert abs(1 - error(fitted, *tests) - confidence) < 0.06


@given(strategies.lists(strategies.integers(-1, 2), max_size=9), strategies.booleans())
def test_any_few_images_give_a_finite_head(more, alike):
    labels = np.array([0, 1, 2, *more])
    features = np.random.default_rng(0).random((len(labels), 4), np.float32) * (not alike) + 1
    assert np.isfinite(head.fit(normalize(features), labels, 3).head.probabilities(features)).all()


@given(strategies.permutations([0] * 9 + [1] * 2 + [2] + [-1] * 8), strategies.integers(0, 9))
def test_a_pass_that_is_cut_short_has_every_class_and_labels_first(labels, seed):
    rows = in_order(labels := np.array(labels), seed)
    assert sorted(rows) == list(range(20)) and set(labels[rows[:3]]) == {0, 1, 2}
    assert (labels[rows[:12]] >= 0).all()


def test_fine_tuning_leaves_out_the_doubted_of_each_class():
    labels, confidence = np.repeat([0, 1, -1], 5), np.r_[95:100, 40:45, [0] * 5] / 100
    assert surest(labels, confidence).tolist() == [-1, 0, 0, 0, 0, -1, 1, 1, 1, 1, *[-1] * 5]
