"""The moving average of any network."""

from collections.abc import Callable

import keras

from r3cgan_tf.networks.given import Given, Twin
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Tensor


class Average:
    """`network` is a twin of `live`, and follows it in the stages in which `live` learns.

    `decay` is a function of the step, and must be 0 at step 0. With `own_statistics`, the twin
    gathers batch norm's statistics from its own calls with `training`; else they are averaged too.
    """

    def __init__(
        self,
        live: keras.Model,
        name: str,
        decay: Callable[[Tensor], Tensor],
        *,
        own_statistics: bool = False,
    ) -> None:
        self.live, self.decay = live, decay
        self.network = live.twin(name) if isinstance(live, Network) else Twin(name, live)
        ours, theirs = (_followed(each, own_statistics) for each in (self.network, live))
        self._pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a is not b]

    def update(self, step: Tensor) -> None:
        decay = self.decay(step)
        for average, weight in self._pairs:
            if keras.backend.is_float_dtype(weight.dtype):
                follow(average, weight, decay)
            else:
                average.assign(weight)


def _followed(network: keras.Model, own_statistics: bool) -> list[keras.Variable]:
    rest = network.non_trainable_weights
    if isinstance(network, Given):
        rest = [each for each in network.own if not each.trainable]
    return [*network.trainable_weights, *([] if own_statistics else rest)]
