"""Estimates, calibration, novelty and picks, on features with a known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from r3cgan_tf.backbones import head
from r3cgan_tf.trust import calibration, folds, novelty, picks
from r3cgan_tf.trust.appraisal import Appraisal
from r3cgan_tf.trust.trial import UNKNOWN, Trial


def clusters(rng, count, spread, classes=4, units=64):
    labels = np.arange(count) % classes
    return novelty.unit(
        np.eye(units)[labels] + spread * rng.standard_normal((count, units))
    ), labels


def few(labels, count):
    return np.where(np.arange(len(labels)) < count, labels, -1)


def drawn(rng, count, sharpness=3.0):
    """Logits, and labels that they are calibrated for."""
    logits = sharpness * rng.standard_normal((count, 5))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("sharpness", [1, 4, 12])
def test_the_interval_holds_the_true_error(rng, sharpness):
    truth = 100 * (1 - calibration.mean_confidence(drawn(rng, 20_000, sharpness)[0]))
    found = [Trial(*drawn(rng, 100, sharpness), np.ones(100)).estimate() for _ in range(60)]
    assert sum(each.low <= truth <= each.high for each in found) >= 54
    assert max(each.high - each.low for each in found) < 23


def test_wrong_labels_are_doubted_and_spoil_neither_the_scale_nor_the_estimate(rng):
    logits, labels = drawn(rng, 2000, 12)
    clean = Trial(2 * logits, labels.copy(), np.ones(2000))
    labels[:100] = (labels[:100] + rng.integers(1, 5, 100)) % 5
    noisy = clean._replace(labels=labels)
    assert noisy.fitted() == pytest.approx((0.5, 0.05), rel=0.25)
    assert np.mean(np.argsort(-noisy.doubt())[:80] < 100) > 0.9
    assert noisy.estimate().value == pytest.approx(clean.estimate().value, abs=1.5)


def test_few_labels_say_so(rng):
    assert "too few labels" in Trial(*drawn(rng, 12, 50), np.ones(12)).estimate().in_words()
    assert "too few" not in Trial(*drawn(rng, 200, 50), np.ones(200)).estimate().in_words()
    x, y = clusters(rng, 40, 0.1)
    assert head.fit(x, few(y, 4), 4).trial.estimate() == UNKNOWN


def test_copies_of_a_label_do_not_vouch_for_each_other(rng):
    x, y = clusters(rng, 40, 0.6)
    copies = novelty.unit(np.repeat(x, 5, axis=0) + 0.003 * rng.standard_normal((200, 64)))
    estimate = head.fit(copies, np.repeat(y, 5), 4).trial.estimate()
    assert estimate.labels == 40 and estimate.value > 25


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 6)), min_size=1, max_size=40))
def test_a_fold_keeps_copies_together_and_leaves_each_class_a_label(rows):
    labels, looks = np.array(rows).T
    groups, times = folds.near_duplicates(np.eye(7)[looks], labels, 0.9), np.zeros(len(rows))
    for held in folds.held_out(labels, groups):
        inside, outside = ({rows[i] for i in np.flatnonzero(each)} for each in (held, ~held))
        assert not inside & outside and {k for k, _ in inside} <= {k for k, _ in outside} - {-1}
        times += held
    assert times.max() <= 1


def test_labels_that_were_picked_for_being_hard_do_not_count(rng):
    x, y = clusters(rng, 200, 0.15)
    assert head.fit(x, few(y, 40), 4, np.arange(200) >= 12).trial.estimate().labels == 12


@pytest.mark.parametrize("share", [0.1, 1.5])
def test_a_crowd_of_strays_is_unknown_and_changes_nothing(rng, share):
    (x, y), (new, _) = clusters(rng, 300, 0.1), clusters(rng, 400, 0.1)
    strays = np.roll(clusters(rng, int(300 * share), 0.03, classes=1)[0], 9, axis=1)
    alone = head.fit(x, few(y, 12), 4)
    mixed = head.fit(np.vstack([x, strays]), np.r_[few(y, 12), [-1] * len(strays)], 4)
    assert mixed.strays[300:].all() and mixed.strays[:300].mean() < 0.05
    np.testing.assert_allclose(
        mixed.head.probabilities(new), alone.head.probabilities(new), atol=0.02
    )
    unknown = [np.mean(mixed.centres.novelty(z) > mixed.centres.unknown) for z in (new, strays)]
    assert unknown[0] < 0.05 and unknown[1] == 1


def test_picks_go_where_doubt_is_and_not_twice_to_one_place(rng):
    x, y = clusters(rng, 200, 0.02, classes=5)
    chosen = picks.herded(x, x[:1], np.where(y == 1, 0.001, 1), 3)
    assert sorted(y[chosen]) == [2, 3, 4]
    assert sorted(picks.herded(x[:4], x[:0], np.zeros(4), 9)) == [0, 1, 2, 3]


def test_the_scale_gives_the_confidence_that_is_asked_for(rng):
    logits, _ = drawn(rng, 500)
    sure = special.softmax(calibration.scale_for(logits, 0.6) * logits, axis=1).max(axis=1)
    assert sure.mean() == pytest.approx(0.6, abs=1e-3)


def test_an_appraisal_is_stored_as_plain_arrays(rng):
    fitted = head.fit(*clusters(rng, 40, 0.1), 4)
    own = Appraisal(0.7, fitted.centres, fitted.trial.estimate(), 0.9, final=True)
    np.testing.assert_equal(Appraisal.of(own.arrays()), own)
