"""R3-CGAN's game as Liu et al. (CVPR 2020) give it, with their equation numbers.

G makes an image of a class, and C gives an image a class. D1 tells labelled pairs from those two
kinds of made-up pair, and D2 tells the two kinds apart. Random regional replacement, R3, mixes
images for C and for D1. docs/method.md lists the choices that the paper leaves open.
"""

from keras import ops

from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.losses import classifier_adversarial, cross_entropy, mean_squared_error
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.discriminator_pair import DiscriminatorPair, watched
from r3cgan_tf.methods.parts.guesses import Guesses
from r3cgan_tf.methods.parts.mean_classifier import MeanClassifier
from r3cgan_tf.methods.parts.mean_generator import MeanGenerator
from r3cgan_tf.methods.parts.pairs import Pairs, real_with_generated
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


def play(
    s: options.Paper,
    g: MeanGenerator,
    c: MeanClassifier,
    d: DiscriminatorPair,
    batch: Batch,
    draws: Draws,
    ramp: Tensor,
) -> Outcome:
    # Eq. 7: the teacher is C's moving average. Its features are C's target on unlabelled images.
    taught = ops.stop_gradient(c.teacher(batch.x_u, draws=draws, training=True).features)

    # The three kinds of pair. Eq. 10: a pseudo-label is C's likeliest class.
    guesses = Guesses.of(ops.softmax(c.student(batch.x_u, draws=draws, training=True).logits))
    real = {"labelled": Pairs(batch.x_l, batch.y_l)}
    pseudo = Pairs(batch.x_u, guesses.labels)
    generated = g.batch(draws, dtype_of(batch.x_u))

    # Eq. 11-13: R3 for D1. A real image with a generated patch takes its larger part's label.
    if s.r3_discriminator:
        images = [real["labelled"], pseudo]
        real["mixed"], mostly_real = real_with_generated(images, generated, s, draws)
    d1, d2, *_ = d.judge(pseudo, generated, real, draws)

    # Eq. 15: to D1, only labelled pairs are real.
    d_terms = {
        "d1_labelled": bce(1, d1["labelled"]),
        "d1_pseudo": bce(0, d1["pseudo"]),
        "d1_generated": bce(0, d1["generated"]),
    }
    # Eq. 14: a mix is as real as its larger part, and counts as much as a generated image.
    if s.r3_discriminator:
        share = mostly_real.shape[0] / generated.x.shape[0]
        d_terms["d1_mixed"] = share * bce(mostly_real, d1["mixed"])
    # Eq. 16: D2 tells G's pairs from C's.
    d_terms |= {"d2_pseudo": bce(0, d2["pseudo"]), "d2_generated": bce(1, d2["generated"])}

    # Eq. 3-6: R3 for C. Images are mixed across classes, and their targets by the same shares.
    x_l, t_l = c.between_class(batch.x_l, batch.y_l, draws)
    x_u, t_u = c.between_class(batch.x_u, taught, draws)
    of_labelled, of_unlabelled = c.see(draws, x_l, x_u)
    of_generated = c.student(generated.x, draws=draws, training=True).logits
    semantic = ramp * cross_entropy(generated.y, of_generated)

    # Eq. 8: C learns from labels, from its teacher and from G. Eq. 9: it tries to pass D1 and D2.
    adversarial = classifier_adversarial(guesses.confidence, d1["pseudo"], d2["pseudo"])
    c_terms = {
        "labelled": s.labelled_weight * cross_entropy(t_l, of_labelled.logits),
        "unlabelled": ramp * s.unlabelled_weight * mean_squared_error(t_u, of_unlabelled.features),
        "adversarial": ramp * s.adversarial_weight * adversarial,
        "semantic": s.generated_weight * semantic,
    }

    # Eq. 1, in the non-saturating form: G tries to pass both. Eq. 2: C must see the class.
    g_terms = {
        "d1": bce(1, d1["generated"]),
        "d2": bce(0, d2["generated"]),
        "semantic": s.semantic_weight * semantic,
    }

    terms = {"generator": g_terms, "classifier": c_terms, "discriminators": d_terms}
    return Outcome(terms, watched(guesses, generated, of_generated))
