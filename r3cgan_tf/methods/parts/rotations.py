"""A second task for a classifier's features: how was the image turned? (Gidaris et al., 2018)"""

import numpy as np
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods.contract import Part
from r3cgan_tf.methods.parts.mean_classifier import Student
from r3cgan_tf.networks.dense import LinearHead
from r3cgan_tf.tensors import Draws, Tensor


def _turned(x: Tensor, quarters: int) -> Tensor:
    return _turned(ops.flip(ops.swapaxes(x, 1, 2), 1), quarters - 1) if quarters else x


class Rotations(Part):
    def __init__(self, c: Student) -> None:
        super().__init__()
        self.c, self.head = c, LinearHead("rotation", c.student.units, 4)
        self.players["classifier"] = [self.head]

    def term(self, x: Tensor, draws: Draws) -> Tensor:
        """Batches are shuffled, so each quarter of one can take one of the turns.

        They are normalised apart from the images that are classified, which are all upright.
        """
        groups = [_turned(x[k::4], k) for k in range(min(4, x.shape[0]))]
        turns = np.repeat(np.arange(len(groups)), [each.shape[0] for each in groups])
        (said,) = self.c.see(draws, ops.concatenate(groups))
        return losses.cross_entropy(ops.one_hot(turns, 4), self.head(said.features))
