"""Each generative method's terms against its paper's formulas. R3-CGAN's are in test_game.py."""

import numpy as np
import pytest
from keras import ops
from playing import (
    FEATURES,
    PIXELS,
    RAMP,
    SHARES,
    UNLABELLED,
    X_L,
    X_U,
    Played,
    X,
    Y,
    ce,
    confidence,
    doubt,
    fake,
    imbalance,
    labelled,
    real,
)
from scipy.spatial.distance import cdist, jensenshannon
from scipy.special import expit, log_expit, logsumexp, softmax
from scipy.stats import entropy, norm

from r3cgan_tf.config import Task
from r3cgan_tf.methods.parts import variational
from r3cgan_tf.methods.unconditional.bad_gan import excess_density


def two_players(name, **changes):
    """The game, the labelled term, and logits and features of real and of generated images."""
    game = Played(name, **changes)
    assert np.array_equal(game.given("classifier")[0], np.vstack([X, game.said("generator")]))
    logits, features, _ = game.said("classifier")
    return game, labelled(logits), (logits[8:24], features[8:24]), (logits[24:], features[24:])


def test_catgan():
    game, c, (u, _), (z, _) = two_players("catgan")
    terms = {"balance": imbalance(u), "real": doubt(u), "generated": -doubt(z)}
    game.check(
        generator={"entropy": doubt(z), "balance": imbalance(z)},
        classifier=c | {name: RAMP * UNLABELLED * term for name, term in terms.items()},
    )


def last_class(logits, last):
    return softmax(np.column_stack([logits, last + np.zeros(len(logits))]), 1)[:, -1]


def one_more_class(of_real, of_generated):
    return {
        "real": -UNLABELLED * np.log(1 - of_real).mean(),
        "generated": -UNLABELLED * np.log(of_generated).mean(),
    }


def test_sgan():
    game, c, (u, _), (z, _) = two_players("sgan", instance_noise=0)
    of_real, of_generated = map(last_class, (u, z), game.said("last_output"), strict=True)
    terms = one_more_class(of_real, of_generated)
    terms["real"] = 0.9 * terms["real"] - 0.1 * UNLABELLED * np.log(of_real).mean()
    game.check(generator={"adversarial": -np.log(1 - of_generated).mean()}, classifier=c | terms)


def test_instance_noise_is_on_both_kinds_of_judged_image_alone():
    game = Played("sgan", instance_noise=0.5)
    noise = game.given("classifier")[0] - np.vstack([X, game.said("generator")])
    assert [part.std() for part in np.split(noise, [8, 24])] == pytest.approx([0, 0.5, 0.5], 0.1)


def matching(f_u, f_z):
    return {"features": FEATURES * np.mean((f_u.mean(0) - f_z.mean(0)) ** 2)}


def test_fm_gan():
    game, c, (u, f_u), (z, f_z) = two_players("fm_gan")
    terms = one_more_class(last_class(u, 0), last_class(z, 0))
    game.check(generator=matching(f_u, f_z), classifier=c | terms)


def test_fm_gan_with_minibatch_discrimination():
    game, c, (u, f_u), (z, f_z) = two_players("fm_gan", minibatch_discrimination=True)
    head = game.method.matching.minibatch

    def last(features):
        rows = (features @ head.project.kernel.numpy()).reshape(len(features), -1, head.SIZE)
        near = [np.exp(-cdist(m, m, "cityblock")).sum(1) - 1 for m in rows.swapaxes(0, 1)]
        return head.score.kernel.numpy()[:, 0] @ near / (len(features) - 1)

    of_generated = last_class(z, last(f_z))
    game.check(
        generator=matching(f_u, f_z) | {"adversarial": -np.log(1 - of_generated).mean()},
        classifier=c | one_more_class(last_class(u, last(f_u)), of_generated),
    )


def test_ct_gan():
    weights = {"consistency_weight": 3, "jitter": 0.4}
    logits, features, _ = Played("ct_gan", **weights).said("classifier")
    p, a, b = softmax(logits, 1), np.s_[8:24], np.s_[24:40]
    gaps = np.mean((p[a] - p[b]) ** 2, 1) + 0.1 * np.mean((features[a] - features[b]) ** 2, 1)
    game = Played("ct_gan", slack=(slack := np.median(gaps)), **weights)
    terms = one_more_class(last_class(logits[8:40], 0), last_class(logits[40:], 0))
    terms["consistency"] = RAMP * 3 * np.maximum(0, gaps - slack).mean()
    game.check(
        generator=matching(features[8:40], features[40:]), classifier=labelled(logits) | terms
    )


def test_bad_gan():
    game, c, (u, f_u), (z, f_z) = two_players("bad_gan", pull_away_weight=2, density_weight=3)
    cosines = 1 - cdist(f_z, f_z, "cosine")[~np.eye(8, dtype=bool)]
    among = cdist(f_u, f_u, "sqeuclidean") + np.diag(np.full(16, np.inf))
    width = among.min(1).mean()
    epsilon = np.sort(logsumexp(-among / width, 1))[1]

    def excess(features):
        return np.maximum(logsumexp(-cdist(features, f_u, "sqeuclidean") / width, 1) - epsilon, 0)

    terms = {"pull_away": 2 * np.mean(cosines**2), "density": 3 * excess(f_z).mean()}
    game.check(
        generator=matching(f_u, f_z) | terms,
        classifier=c | one_more_class(last_class(u, 0), last_class(z, 0)) | confidence(u),
    )
    # Untrained samples may all be far from the data, so also some that are not.
    found = excess_density(*(ops.array(x, "float32") for x in (f_u, f_u[:5])))
    assert float(found) == pytest.approx(excess(f_u[:5]).mean(), rel=1e-3) and found > 0


def test_dcgan():
    game = Played("dcgan")
    x, x_z = game.given("trunk")[0]
    assert np.array_equal(x, X_U) and np.array_equal(x_z, game.said("generator"))
    u, z = game.said("d")
    game.check(
        generator={"adversarial": real(z)}, discriminators={"real": real(u), "generated": fake(z)}
    )


def test_bigan():
    game = Played("bigan")
    (x, x_z), (code, z) = game.given("trunk")[0], game.given("d")[1]
    assert np.array_equal(x, game.given("encoder")[0]) and np.array_equal(
        x_z, game.said("generator")
    )
    assert np.array_equal(code, game.said("encoder").logits)
    assert np.array_equal(z, game.given("generator")[0])
    encoded, generated = game.said("d")
    game.check(
        generator={"encoded": fake(encoded), "generated": real(generated)},
        discriminators={"encoded": real(encoded), "generated": fake(generated)},
    )


@pytest.mark.parametrize("name", ["dcgan", "bigan"])
def test_the_probe_is_linear_in_standardised_features(name):
    game = Played(name, stage=1)
    (maps,), (logits, features, _) = game.given("probe"), game.said("probe")
    pooled = np.hstack(
        [
            m.reshape(8, 4, m.shape[1] // 4, 4, -1, m.shape[3]).max((2, 4)).reshape(8, -1)
            for m in maps
        ]
    )
    standard = (pooled - pooled.mean(0)) / np.sqrt(pooled.var(0) + 1e-4)
    np.testing.assert_allclose(features, standard, atol=1e-3)
    scale = np.sqrt(128 / standard.shape[1])
    np.testing.assert_allclose(
        logits, scale * features @ game.method.probe.head.kernel.numpy(), atol=1e-4
    )
    game.check(classifier={"labelled": ce(Y, logits)})


@pytest.mark.parametrize("r3", [False, True])
def test_sngan(r3):
    game = Played("sngan", r3_discriminator=r3, alpha=2, logit_scale=1)
    (x, x_z, *mixes), (y, y_z, *_) = game.given("trunk")[0], game.given("d")[1]
    assert np.array_equal(x, X_L) and np.array_equal(y, Y) and np.array_equal(y_z, Y)
    of_real, of_generated, *of_mixes = game.said("d")
    d = {
        "labelled": np.maximum(0, 1 - of_real).mean(),
        "generated": np.maximum(0, 1 + of_generated).mean(),
    }
    if r3:
        assert np.all((mixes[0] == x[:4]) | (mixes[0] == x_z[:4]))
        sign = np.where(np.mean(mixes[0] == x[:4], (1, 2, 3)) > 0.5, 1, -1)
        d["mixed"] = 4 / 8 * np.maximum(0, 1 - sign * of_mixes[0]).mean()
    c = labelled(game.said("classifier").logits)
    game.check(generator={"adversarial": -of_generated.mean()}, classifier=c, discriminators=d)


def test_triangle_gan():
    weights = {"adversarial_weight": 0.2, "generated_weight": 0.4, "semantic_weight": 0.6}
    game = Played("triangle_gan", pseudo_pairs="fake", **weights)
    of_u, of_l, of_z = (output.logits for _, output in game.calls["classifier"])
    (d1, d1_z), (d2_u, d2_z) = game.said("d1"), game.said("d2")
    d1_u, d1_l, p = d1[:16], d1[16:], softmax(of_u, 1)
    assert np.array_equal(game.given("d1")[1][0], np.vstack([np.eye(3)[p.argmax(1)], Y]))
    semantic = RAMP * ce(game.given("generator")[1], of_z)
    reward = np.mean(p.max(1) * (log_expit(-d1_u) + log_expit(-d2_u)))
    game.check(
        generator={"d1": real(d1_z), "d2": fake(d2_z), "semantic": 0.6 * semantic},
        classifier=labelled(of_l)
        | {"adversarial": RAMP * 0.2 * reward, "semantic": 0.4 * semantic},
        discriminators={
            **{"d1_labelled": real(d1_l), "d1_pseudo": fake(d1_u), "d1_generated": fake(d1_z)},
            **{"d2_pseudo": fake(d2_u), "d2_generated": real(d2_z)},
        },
    )


TRIPLE = {"adversarial_weight": 0.2, "generated_weight": 0.4, "semantic_weight": 0.6}


def own_terms(game, classifier):
    logits, y_z = game.said(classifier).logits, game.given("generator")[1]
    generated = {"generated": RAMP * 0.4 * ce(y_z, logits[24:])}
    return labelled(logits) | generated | confidence(logits[8:24])


def three_players(game):
    """G's terms, C's adversarial one, and D's."""
    of_real, guessed, generated = game.said("d")
    p = softmax(game.said("classifier").logits[8:16], 1)
    assert np.array_equal(game.given("d")[1][1], np.eye(3)[p.argmax(1)])
    c = {"adversarial": RAMP * 0.2 * np.mean(p.max(1) * log_expit(-guessed))}
    d = {"real": real(of_real), "guessed": fake(guessed) / 2, "generated": fake(generated) / 2}
    return {"adversarial": real(generated)}, c, d


@pytest.mark.parametrize(
    ("pairs", "shown"), [("fake", X_L), ("real", np.vstack([X_L[:4], X_U[8:]]))]
)
def test_triple_gan(pairs, shown):
    game = Played("triple_gan", pseudo_pairs=pairs, **TRIPLE)
    assert np.array_equal(game.given("trunk")[0][0], shown)
    g, c, d = three_players(game)
    game.check(generator=g, classifier=own_terms(game, "classifier") | c, discriminators=d)


def test_enhanced_tgan():
    game = Played("enhanced_tgan", **TRIPLE)
    g, c, d = three_players(game)
    first, second = own_terms(game, "classifier"), own_terms(game, "classifier2")
    c |= {name: first[name] + second[name] for name in first}
    p, q = (softmax(game.said(name).logits[8:24], 1) for name in ("classifier", "classifier2"))
    c["consensus"] = RAMP * UNLABELLED * np.mean(jensenshannon(p, q, axis=1) ** 2)
    (_, f_l, _), (logits, f_z, _) = game.said("teacher"), game.said("teacher", 1)
    y_z = game.given("generator")[1]
    gaps = [f_z[y_z[:, k] > 0].mean(0) - f_l[Y[:, k] > 0].mean(0) for k in set(y_z.argmax(1))]
    g["features"] = FEATURES * np.abs(gaps).mean(1).sum() / 3  # the averages start at 0
    g["semantic"] = RAMP * 0.6 * ce(y_z, logits)
    game.check(generator=g, classifier=c, discriminators=d)


def gaussian(outputs):
    mean, spread = np.split(outputs, 2, -1)
    return norm(mean, np.exp(5 * np.tanh(spread / 10)))


def divergence(q):
    """From the standard normal, as the cross-entropy less the entropy."""
    return ((np.log(2 * np.pi) + q.mean() ** 2 + q.var()) / 2 - q.entropy()).sum(-1)


def bernoulli(logits, x):
    return -(x * np.log(expit(logits)) + (1 - x) * np.log(expit(-logits))).sum(-1)


def over_classes(costs, y, logits):
    """Kingma et al.'s Eq. 7, from a cost for each of the labels `y` [image, label, class]."""
    by_class, q = np.einsum("nk,nkc->nc", costs, y), softmax(logits, 1)
    assert np.all(y.sum(1) == 1)
    return np.mean((q * (by_class - np.log(SHARES))).sum(1) - entropy(q, axis=1))


def test_m1():
    game = Played("m1")
    pixels = bernoulli(game.said("decoder"), PIXELS[8:]).mean()
    q = gaussian(game.said("encoder"))
    game.check(generator={"pixels": pixels, "divergence": divergence(q).mean()})
    noise = (game.given("decoder")[0][0] - q.mean()) / q.std()
    assert abs(noise.mean()) < 0.3 and 0.8 < noise.std() < 1.2
    game = Played("m1", stage=1)
    game.check(
        classifier=labelled(game.said("classifier")) | confidence(game.said("classifier", 1))
    )


def bounds(game, cost, warmth=1):
    """The labelled bound, and the unlabelled one's costs with their labels."""
    found = {}
    for ((x, y),), q in game.calls["labelled_encoder"]:
        decoded = next(out for _, out in game.calls["labelled_decoder"] if len(out) == len(x))
        found[len(x)] = cost(decoded, x) + warmth * divergence(gaussian(q)), y
    assert np.array_equal(found[8][1][:, 0], Y)
    return found[8][0].mean(), found[16]


def test_m2():
    game = Played("m2")
    np.testing.assert_allclose(game.given("labelled_encoder", 1)[0][0][:, 0], PIXELS[8:], atol=1e-6)
    logits, (known, unknown) = game.said("classifier").logits, bounds(game, bernoulli)
    bound = over_classes(*unknown, logits[8:])
    game.check(
        generator={"labelled_bound": known, "unlabelled_bound": bound},
        classifier=labelled(logits) | {"unlabelled_bound": RAMP * UNLABELLED * bound},
    )


def test_m1_m2():
    game = Played("m1_m2", stage=1)
    known, unknown = bounds(game, lambda outputs, z: -gaussian(outputs).logpdf(z).sum(-1), RAMP)
    logits = game.said("classifier", 1)
    terms = {"labelled_bound": 0.1 * known, "unlabelled_bound": over_classes(*unknown, logits)}
    game.check(classifier=labelled(game.said("classifier")) | confidence(logits) | terms)


def test_adgm():
    game = Played("adgm")

    def costs(call):
        (a, y, x), q_a = game.given("q_z", call)[0], gaussian(game.said("q_a", call + 1)[:, None])
        auxiliary = (q_a.logpdf(a) - gaussian(game.said("p_a", call)).logpdf(a)).sum(-1)
        q_z = gaussian(game.said("q_z", call))
        return bernoulli(game.said("p_x", call), x) + divergence(q_z) + auxiliary, y

    assert np.array_equal(game.given("q_y")[0][0], game.given("q_z", 1)[0][0][:, 0])
    logits = game.said("classifier").logits + np.vstack([game.said("q_y", 1), game.said("q_y")])
    bound = over_classes(*costs(1), logits[8:])
    game.check(
        generator=labelled(logits)
        | {"labelled_bound": costs(0)[0].mean(), "unlabelled_bound": bound},
        classifier=labelled(logits) | {"unlabelled_bound": RAMP * UNLABELLED * bound},
    )


def test_of_many_classes_only_the_likeliest_are_summed_over():
    task, seen = Task(8, 1, tuple(map(str, range(30))), (1,) * 30, 30), []

    def bound(x, y, draws):
        seen.extend(np.argmax(y[0], axis=1))
        return ops.ones(y.shape[:2])

    logits = ops.arange(30.0)[None]
    cost = variational.unlabelled_cost(bound, ops.zeros((1, 2)), logits, task, None)
    assert sorted(seen) == list(range(20, 30))
    assert float(cost) == pytest.approx(1 + np.log(30) - entropy(softmax(np.arange(10))), rel=1e-4)
