"""MixMatch's mixing, in which labelled and guessed images are each other's partners."""

import keras
from keras import ops

from r3cgan_tf import augment
from r3cgan_tf.methods import options
from r3cgan_tf.methods.parts.pairs import Pairs, joined
from r3cgan_tf.tensors import Draws


def mixed(
    labelled: Pairs, guessed: list[Pairs], s: options.Classifying, draws: Draws
) -> tuple[Pairs, Pairs]:
    """The mixes that are mostly a labelled image, and those that are mostly a guessed one."""
    x, y = joined([labelled, *guessed])
    if s.r3_classifier:
        order = ops.argsort(keras.random.uniform(x.shape[:1], seed=draws))
        x, share = augment.mix(s.mix, x, ops.take(x, order, 0), s.alpha, draws, mostly_a=True)
        y = augment.blend(y, ops.take(y, order, 0), share)
    count = labelled.x.shape[0]
    return Pairs(x[:count], y[:count]), Pairs(x[count:], y[count:])
