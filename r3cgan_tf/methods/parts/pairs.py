"""Images with labels, as discriminators are shown them."""

from typing import NamedTuple

import numpy as np
from keras import ops

from r3cgan_tf import augment
from r3cgan_tf.methods import options
from r3cgan_tf.tensors import Draws, Tensor


class Pairs(NamedTuple):
    x: Tensor
    y: Tensor

    def first(self, count: int) -> "Pairs":
        return Pairs(self.x[:count], self.y[:count])


def joined(parts: list[Pairs]) -> Pairs:
    return Pairs(*(ops.concatenate(list(each)) for each in zip(*parts, strict=True)))


def shown(batches: list[Tensor], s: options.Judged, draws: Draws) -> list[Tensor]:
    if not s.augment_discriminators:
        return batches
    return [augment.move(x, draws, flip=s.flip, shift=s.shift) for x in batches]


def real_with_generated(
    kinds: list[Pairs], fake: Pairs, s: options.MixesForD, draws: Draws
) -> tuple[Pairs, Tensor]:
    """R3-CGAN's Eq. 11-13: mixes with the label of their larger part, and whether that is real.

    Each of the `kinds` of real pair has its share: only here are unlabelled images real to D1.
    """
    ends = np.cumsum([0, *(each.x.shape[0] for each in kinds)])
    count = min(s.mixed_batch, int(ends[-1]), fake.x.shape[0])
    shares = np.diff(ends * count // ends[-1]).tolist()
    real = joined([each.first(share) for each, share in zip(kinds, shares, strict=True)])
    fake = fake.first(count)
    x, share = augment.mix(s.mix, real.x, ops.stop_gradient(fake.x), s.alpha, draws)
    mostly_real = ops.cast(share > 0.5, "float32")
    return Pairs(x, augment.blend(real.y, fake.y, mostly_real)), mostly_real
