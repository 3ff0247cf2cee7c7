"""The terms of each method that has no generator, against its paper's formulas."""

import numpy as np
import pytest
from keras import ops
from playing import (
    BATCH,
    LABELLED,
    RAMP,
    SHARES,
    UNLABELLED,
    X_L,
    X_U,
    Played,
    X,
    Y,
    arrays,
    ce,
    confidence,
    consistency,
    labelled,
)
from scipy.spatial.distance import cdist, jensenshannon
from scipy.special import expit, log_softmax, rel_entr, softmax
from scipy.stats import entropy

from r3cgan_tf import augment
from r3cgan_tf.methods.consistency import dual_student
from r3cgan_tf.methods.pseudo_labels import label_propagation


def test_supervised():
    game = Played("supervised")
    assert np.array_equal(game.given("classifier")[0], X_L)
    game.check(classifier=labelled(game.said("classifier").logits))


def test_pi_model():
    game = Played("pi_model", shift=0.25)
    (x,), logits = game.given("classifier"), game.said("classifier").logits
    assert len(x) == 40 and not np.array_equal(x[8:24], x[24:])
    p = softmax(logits, 1)
    game.check(classifier=labelled(logits) | consistency(p[8:24], p[24:]))


def test_mean_teacher():
    game = Played("mean_teacher")
    assert np.array_equal(game.given("teacher")[0], game.given("classifier")[0][8:])
    game.check(classifier=teachers_terms(game))


def test_ict(monkeypatch):
    share = 0.3
    monkeypatch.setattr(augment, "betaincinv", lambda a, b, q: np.full_like(q, share))
    game = Played("ict", r3_classifier=True)

    def mixed(x):
        return share * x + (1 - share) * np.roll(x, 1, 0)

    np.testing.assert_allclose(game.given("classifier")[0][8:], mixed(X_U), atol=1e-5)
    logits, taught = game.said("classifier").logits, softmax(game.said("teacher").logits, 1)
    terms = consistency(softmax(logits[8:], 1), mixed(taught))
    game.check(classifier={"labelled": LABELLED * ce(mixed(Y), logits[:8])} | terms)


def test_vat():
    game = Played("vat", radius=0.02)
    labels, clean, _, moved = (output.logits for _, output in game.calls["classifier"])
    change = game.given("classifier", 3)[0] - X_U
    np.testing.assert_allclose(np.sqrt(np.mean(change**2, (1, 2, 3))), 0.02, rtol=1e-3)

    p = softmax(clean, 1)
    terms = {"smoothness": RAMP * UNLABELLED * kl(p, moved)}
    game.check(classifier=labelled(labels) | terms | confidence(clean))
    shuffled = ops.array(X_U + change[::-1, ::-1], "float32")
    assert kl(p, moved) > 3 * kl(p, arrays(game.method.c.student(shuffled, training=True).logits))


def test_fixmatch():
    weak = softmax(Played("fixmatch").said("classifier").logits, 1)
    game = Played("fixmatch", threshold=(threshold := np.median(weak.max(1))))
    assert np.array_equal(game.given("classifier")[0], X_U)
    assert not np.array_equal(game.given("classifier", 1)[0][8:], X_U)
    logits = game.said("classifier", 1).logits
    each = -log_softmax(logits[8:], 1)[np.arange(16), weak.argmax(1)]
    terms = {"unlabelled": UNLABELLED * np.mean((weak.max(1) >= threshold) * each)}
    game.check(classifier=labelled(logits) | terms)


def guessed(scores):
    return np.eye(3)[scores.argmax(1)]


def kl(p, logits):
    return rel_entr(p, softmax(logits, 1)).sum(1).mean()


def sharp(p, temperature):
    return p ** (1 / temperature) / np.sum(p ** (1 / temperature), 1, keepdims=True)


def of_both(first, second):
    return {name: first[name] + second[name] for name in first}


def pairwise(points, labels):
    gaps = cdist(points, points) / np.sqrt(points.shape[1])
    return np.where(labels @ labels.T, gaps**2, np.maximum(0, 1 - gaps) ** 2).mean()


def test_ladder(rng):
    a = rng.normal(size=(10, 3))
    game = Played(
        "ladder", corruption=0.3, prepare=lambda m: m.combinator.kernel.assign(a.reshape(2, 5, 3))
    )
    corrupted, clean = (output.logits for _, output in game.calls["classifier"])

    def standard(x):
        return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-4)

    z, u = game.given("combinator")[0], standard(softmax(corrupted[8:], 1))
    assert np.array_equal(game.given("classifier", 1)[0], X_U)
    for noise in (game.given("classifier")[0] - X, z - standard(corrupted[8:])):
        assert noise.std() == pytest.approx(0.3, rel=0.25)
    x = ops.array(game.given("classifier")[0], "float32")
    assert not np.allclose(game.method.c.student(x, training=True).logits, corrupted, atol=1e-2)
    mu = a[0] * expit(a[1] * u + a[2]) + a[3] * u + a[4]
    v = a[5] * expit(a[6] * u + a[7]) + a[8] * u + a[9]
    cost = np.mean((standard(clean) - ((z - mu) * v + mu)) ** 2)
    game.check(classifier=labelled(corrupted) | {"denoising": RAMP * UNLABELLED * cost})


def test_temporal_ensembling(rng):
    earlier, before = rng.dirichlet(np.ones(3), (2, 10)), np.zeros((24, 3))
    for answers in earlier:
        before[14:] = 0.6 * before[14:] + 0.4 * answers
    game = Played(
        "temporal_ensembling", ensemble_decay=0.6, prepare=lambda m: m.answers.table.assign(before)
    )
    logits = game.said("classifier").logits
    p = softmax(logits[8:], 1)
    targets = np.vstack([p[:6], before[14:] / (1 - 0.6**2)])
    game.check(classifier=labelled(logits) | consistency(p, targets))
    after = np.vstack([before[:8], 0.6 * before[8:] + 0.4 * p])
    np.testing.assert_allclose(game.method.answers.table, after, atol=1e-6)


def test_dual_student():
    game = Played("dual_student", shift=0.25, threshold=0.4, stabilisation_weight=3)
    names = "classifier", "classifier2"
    logits = [game.said(name).logits for name in names]
    assert np.array_equal(game.given(names[0])[0][8:], game.given(names[1], 1)[0])
    p = np.array([softmax(each[8:], 1) for each in logits])
    q = np.array([softmax(game.said(name, 1).logits, 1) for name in names])
    stable = (p.argmax(2) == q.argmax(2)) & ((p.max(2) > 0.4) | (q.max(2) > 0.4))
    assert stable.any() and not stable.all()
    wobble, gaps = np.mean((p - q) ** 2, 2), np.mean((p[0] - p[1]) ** 2, 1)
    follows = np.where(stable.all(0), wobble > wobble[::-1], stable[::-1])
    terms = {
        "consistency": RAMP * UNLABELLED * wobble.mean(1).sum(),
        "stabilisation": RAMP * 3 * (follows * gaps).mean(1).sum(),
    }
    game.check(classifier=of_both(*map(labelled, logits)) | terms)


@pytest.mark.parametrize(
    ("own", "other", "follows"),
    [
        ((0.1, False), (0.2, True), True),
        ((0.2, True), (0.1, True), True),
        ((0.1, True), (0.2, True), False),
        ((0.2, False), (0.1, False), False),
    ],
)
def test_a_student_follows_only_a_stable_and_steadier_one(own, other, follows):
    opinions = (
        dual_student.Opinion(ops.array([belief]), ops.array([wobble]), ops.array([stable]))
        for belief, (wobble, stable) in (([1.0, 0.0], own), ([0.0, 1.0], other))
    )
    assert float(dual_student.stabilisation(*opinions)) == follows


def teachers_terms(game):
    logits, taught = game.said("classifier").logits, softmax(game.said("teacher").logits, 1)
    return labelled(logits) | consistency(softmax(logits[8:], 1), taught)


def test_fast_swa():
    game = Played("fast_swa", descent=0.75)
    game.check(classifier=teachers_terms(game))
    epochs, like = np.array([0, 100, 179, 181, 209, 239]), np.array([0, 100, 179, 151, 179, 179])
    found = game.method.tuning("classifier").schedule(ops.array(epochs / 240, "float32"))
    np.testing.assert_allclose(found, (1 + np.cos(np.pi * like / 210)) / 2, atol=1e-5)


def test_sntg():
    game = Played("sntg", pair_weight=3)
    graph = pairwise(game.said("classifier").features[8:], guessed(game.said("teacher").logits))
    game.check(classifier=teachers_terms(game) | {"neighbours": RAMP * 3 * graph})


def test_adversarial_dropout():
    game = Played("adversarial_dropout", shift=0.25, dropped_share=0.125)
    (logits, features, _), clean = game.said("classifier", 1), game.said("classifier").logits
    kernel, dropped = game.method.c.student.head.kernel.numpy(), []
    for h, p in zip(features[8:], softmax(clean, 1), strict=True):
        # What taking a little from each unit adds to the divergence.
        less = (h * (1 - 1e-5 * np.eye(len(h)))) @ kernel
        harm = rel_entr(p, softmax(less, 1)).sum(1) - rel_entr(p, softmax(h @ kernel)).sum()
        mask = np.ones(len(h))
        mask[[unit for unit in np.argsort(-harm)[: len(h) // 8] if harm[unit] > 0]] = 0
        dropped.append(h * mask / mask.mean() @ kernel)
    gap = kl(softmax(clean, 1), np.array(dropped))
    assert gap > kl(softmax(clean, 1), logits[8:])
    terms = {"consistency": RAMP * UNLABELLED * gap} | confidence(logits[8:])
    game.check(classifier=labelled(logits) | terms)


def test_uda():
    weak = Played("uda").said("classifier").logits
    sure = softmax(weak, 1).max(1, keepdims=True)
    game = Played("uda", threshold=np.median(sure))
    assert not np.array_equal(game.given("classifier", 1)[0][8:], X_U)
    logits, targets = game.said("classifier", 1).logits, softmax(weak / 0.4, 1)
    gap = ce((sure >= np.median(sure)) * targets, logits[8:])
    game.check(classifier=labelled(logits) | {"consistency": UNLABELLED * gap})


def test_entropy_minimization():
    game = Played("entropy_minimization")
    logits = game.said("classifier").logits
    game.check(classifier=labelled(logits) | confidence(logits[8:]))


@pytest.mark.parametrize(("rounds", "begun"), [(10, 1), (3, 0)])
def test_self_training(rounds, begun):
    p = softmax(Played("self_training").said("labeller").logits, 1)
    game = Played("self_training", threshold=np.median(p.max(1)), rounds=rounds)
    logits, labels = game.said("classifier").logits, guessed(p) * (p >= np.median(p.max(1)))
    terms = {"unlabelled": begun * UNLABELLED * ce(labels, logits[8:])}
    game.check(classifier=labelled(logits) | terms)


def test_co_training():
    game = Played("co_training", attack_step=0.01, difference_weight=3)
    a, b = (game.said(name, 1).logits for name in ("classifier", "classifier2"))
    attack = game.given("classifier2", 1)[0][24:]
    np.testing.assert_allclose(np.abs(attack - X_U), 0.01, rtol=1e-3)
    clean = game.said("classifier").logits
    attacked = arrays(game.method.c.student(ops.array(attack, "float32"), training=True).logits)
    assert ce(guessed(clean), attacked) > ce(guessed(clean), clean)
    p, q = softmax(a[8:24], 1), softmax(b[8:24], 1)
    terms = {
        "consensus": RAMP * UNLABELLED * np.mean(jensenshannon(p, q, axis=1) ** 2),
        "difference": RAMP * 3 * (ce(p, b[24:]) + ce(q, a[24:])),
    }
    game.check(classifier=of_both(labelled(a), labelled(b)) | terms)


def test_tri_training():
    game, ends = Played("tri_training"), ("", "2", "3")
    votes = {end: game.said(f"teacher{end}").logits.argmax(1) for end in ends}
    terms = {"labelled": 0, "agreed": 0}
    for end in ends:
        a, b = (vote for other, vote in votes.items() if other != end)
        logits = game.said(f"classifier{end}").logits
        agreed = RAMP * UNLABELLED * ce(np.eye(3)[a] * (a == b)[:, None], logits[8:])
        terms = of_both(terms, labelled(logits) | {"agreed": agreed})
    assert terms["agreed"] > 0
    game.check(classifier=terms)
    served = softmax(game.method.classifier(BATCH.x_u).logits, 1)
    each = [softmax(game.said(f"teacher{end}", 1).logits, 1) for end in ends]
    np.testing.assert_allclose(served, np.mean(each, 0), atol=1e-5)


def test_spctn():
    game = Played("spctn", pair_weight=3)
    logits, points = game.said("classifier").logits, game.said("clustering")
    labels = guessed(game.said("teacher").logits)
    centres = 0.1 * labels.T @ points / np.maximum(labels.sum(0), 1)[:, None]  # they start at 0
    gaps = cdist(points, centres, "sqeuclidean") / points.shape[1]
    own = (labels * gaps).sum(1)
    easy = own <= np.sort(own)[10]  # 65% of them, halfway to all
    weighted = easy[:, None] * labels * softmax(-gaps / 0.1, 1)
    terms = {
        "pairs": RAMP * 3 * pairwise(points, labels),
        "guesses": RAMP * UNLABELLED * ce(weighted, logits[8:]),
    }
    game.check(classifier=labelled(logits) | terms)


def test_ccn():
    game = Played("ccn")
    a, (b, features, _) = game.said("classifier2").logits, game.said("classifier")
    read = game.given("correction", 1)[0]
    assert np.array_equal(read[0], a[8:]) and np.array_equal(read[1], features[8:])
    corrected = a + np.vstack([game.said("correction", call) for call in (0, 1)])
    terms = {
        "correction": ce(Y, corrected[:8]),
        "complement": RAMP * UNLABELLED * kl(softmax(corrected[8:], 1), b[8:]),
        "mutual": RAMP * UNLABELLED * kl(softmax(b[8:], 1), a[8:]),
    }
    game.check(classifier=of_both(*(labelled(x) | confidence(x[8:]) for x in (a, b))) | terms)


def propagated(features, labels, neighbours):
    """Iscen et al.'s Eq. 9 and 10, with the inverse cut off after its first powers."""
    likeness = np.maximum(features @ features.T, 0) - np.eye(len(features))
    edges = np.zeros_like(likeness)
    for i, row in enumerate(likeness):
        nearest = np.argsort(-row)[:neighbours]
        edges[i, nearest] = row[nearest] ** 3
    edges += edges.T
    step = 0.99 * edges / np.sqrt(np.outer(edges.sum(1), edges.sum(1)))
    reached = sum(np.linalg.matrix_power(step, hops) for hops in range(21)) @ (
        labels / labels.sum(0)
    )
    return reached / reached.sum(1, keepdims=True)


def test_label_propagation(rng):
    earlier = np.abs(rng.normal(size=(6, 32)))
    earlier = np.hstack([np.eye(6, 3), earlier / np.linalg.norm(earlier, axis=1, keepdims=True)])
    game = Played(
        "label_propagation",
        prepare=lambda method: method.nodes.table.assign(earlier),
        graph_images=6,
        neighbours=4,
    )
    features, logits = game.said("teacher").features, game.said("classifier").logits
    features = np.vstack([features / np.linalg.norm(features, axis=1)[:, None], earlier[:, 3:]])
    z = propagated(features, np.vstack([np.zeros((16, 3)), Y, earlier[:, :3]]), 4)
    omega, zeta = 1 - entropy(z[:16], axis=1) / np.log(3), 10 / np.maximum(guessed(z).sum(0), 1)
    cost = ce((omega / omega.max())[:, None] * zeta * guessed(z[:16]), logits[8:])
    game.check(classifier=labelled(logits) | {"unlabelled": RAMP * UNLABELLED * cost})


def test_labels_reach_the_far_end_of_their_own_chain():
    angles = np.r_[np.linspace(0, 0.9, 10), np.linspace(1.3, 1.5, 5)]
    labels = np.zeros((15, 2))
    labels[0, 0] = labels[14, 1] = 1
    nodes = (ops.array(x, "float32") for x in (np.c_[np.cos(angles), np.sin(angles)], labels))
    assert np.argmax(label_propagation.spread(*nodes, 2), 1).tolist() == [0] * 10 + [1] * 5


def mixing(monkeypatch, name, **changes):
    """The game, and its mixes' targets as a function of those of the images that went in."""
    monkeypatch.setattr(augment, "betaincinv", lambda a, b, q: np.full_like(q, 0.3))
    found, mixup = [], augment.mixup
    monkeypatch.setattr(augment, "mixup", lambda *given: found.extend(given[:2]) or mixup(*given))
    game = Played(name, r3_classifier=True, shift=0.25, jitter=0.4, **changes)
    own, partners = (x.reshape(len(x), -1) for x in arrays(found))
    order = cdist(partners, own).argmin(1)
    assert sorted(order) == list(range(len(own))) and order[:8].max() >= 8
    shown = game.given("classifier", 1)[0][: len(own)].reshape(own.shape)
    np.testing.assert_allclose(shown, 0.7 * own + 0.3 * partners, atol=1e-5)
    return game, lambda targets: 0.7 * targets + 0.3 * targets[order]


def test_mixmatch(monkeypatch):
    game, mixed = mixing(monkeypatch, "mixmatch")
    guess = sharp(np.mean(np.split(softmax(game.said("classifier").logits, 1), 2), 0), 0.5)
    targets, logits = mixed(np.vstack([Y, guess, guess])), game.said("classifier", 1).logits
    gap = np.mean((targets[8:] - softmax(logits[8:], 1)) ** 2)
    terms = {
        "labelled": LABELLED * ce(targets[:8], logits[:8]),
        "unlabelled": RAMP * UNLABELLED * gap,
    }
    game.check(classifier=terms)


def rotation(game, call, x):
    turned = np.vstack([np.rot90(x[k::4], k, (1, 2)) for k in range(4)])
    assert np.array_equal(game.given("classifier", call)[0], turned)
    assert np.array_equal(game.given("rotation")[0], game.said("classifier", call).features)
    return ce(np.repeat(np.eye(4), 4, 0), game.said("rotation"))


def test_remixmatch(monkeypatch):
    values = {"strong_views": 2, "alignment": 1, "class_shares": "labelled", "unmixed_weight": 3}
    game, mixed = mixing(monkeypatch, "remixmatch", **values)
    p = softmax(game.said("classifier").logits, 1)
    guess = sharp(p * SHARES / (0.98 / 3 + 0.02 * p.mean(0)), 0.5)
    targets, logits = mixed(np.vstack([Y, *[guess] * 3])), game.said("classifier", 1).logits
    terms = {
        "labelled": LABELLED * ce(targets[:8], logits[:8]),
        "mixed": RAMP * UNLABELLED * ce(targets[8:], logits[8:56]),
        "unmixed": RAMP * 3 * ce(guess, logits[56:]),
        "rotation": 0.5 * rotation(game, 2, game.given("classifier", 1)[0][56:]),
    }
    game.check(classifier=terms)


@pytest.mark.parametrize("distorts", [False, True])
def test_remixmatch_distorts_labelled_images_only_if_asked(monkeypatch, distorts):
    monkeypatch.setattr(augment, "distort", lambda x, *_, **__: -x)
    shown = Played("remixmatch", distort_labelled=distorts).given("classifier", 1)[0]
    assert np.array_equal(shown[:8], -X_L if distorts else X_L)


def test_freematch():
    game = Played("freematch", threshold_decay=0.1, fairness_weight=3)
    p, logits = softmax(game.said("classifier").logits, 1), game.said("classifier", 1).logits
    tau, usual, counts = (0.1 / 3 + 0.9 * x.mean(0) for x in (p.max(1), p, guessed(p)))
    sure = p.max(1) >= (tau * usual / usual.max())[p.argmax(1)]
    assert sure.any() and not sure.all()
    q = softmax(logits[8:], 1)[sure]
    a = usual / counts
    b = np.divide(q.mean(0), guessed(q).mean(0), np.zeros(3), where=guessed(q).any(0))
    terms = {
        "unlabelled": UNLABELLED * ce(sure[:, None] * guessed(p), logits[8:]),
        "fairness": 3 * np.sum(a / a.sum() * np.log(b / b.sum() + 1e-12)),
    }
    game.check(classifier=labelled(logits) | terms)


def test_s4l():
    game = Played("s4l", rotation_weight=3)
    terms = {"rotation": 3 * rotation(game, 1, X_U)}
    game.check(classifier=labelled(game.said("classifier").logits) | terms)
