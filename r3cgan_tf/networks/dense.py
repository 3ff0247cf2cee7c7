"""Networks on vectors. They compute in float32."""

import math
from collections.abc import Sequence

from keras import ops

from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.networks.layers import BatchNorm, Dense, Network, saveable
from r3cgan_tf.tensors import Tensor, flat


@saveable
class Perceptron(Network):
    """Two hidden layers. Its inputs broadcast, so one image is read once for all of its labels."""

    def __init__(self, name: str, inputs: Sequence[int], width: int, outputs: int) -> None:
        super().__init__(name)
        self.readers = [
            Dense(f"input{i}", (size, width), bias=not i) for i, size in enumerate(inputs)
        ]
        self.hidden = Dense("hidden", (width, width), gain=1.4)
        self.out = Dense("out", (width, outputs), gain=0.1)

    def call(self, inputs: list[Tensor]) -> Tensor:
        first, *others = (read(x) for read, x in zip(self.readers, inputs, strict=True))
        return self.out(ops.relu(self.hidden(ops.relu(sum(others, first)))))


@saveable
class LinearHead(Network):
    """A second task's outputs, from a classifier's features."""

    def __init__(self, name: str, units: int, outputs: int) -> None:
        super().__init__(name)
        self.out = Dense("out", (units, outputs), gain=0.6)

    def call(self, features: Tensor) -> Tensor:
        return self.out(features)


@saveable
class LinearProbe(Network):
    """A linear classifier on feature maps, each max-pooled to a side of 4 or less."""

    def __init__(self, name: str, units: int, classes: int) -> None:
        """`units` is the width of what `pooled` gives."""
        super().__init__(name)
        self.norm = BatchNorm("norm", units)
        self.head = Dense("head", (units, classes), gain=0.0)

    def call(self, maps: list[Tensor], training: bool = False) -> Prediction:
        x = flat(self.norm(self.pooled(maps)[:, None, None, :], training=training))
        # Thousands of inputs move a logit at once, which would make the usual rates too high.
        return Prediction(self.head(x) * math.sqrt(128 / x.shape[1]), x)

    @staticmethod
    def pooled(maps: Sequence[Tensor]) -> Tensor:
        def row(x: Tensor) -> Tensor:
            window = -(-x.shape[1] // 4)
            return flat(ops.max_pool(x, window, window, "same", "channels_last"))

        return ops.concatenate([row(x) for x in maps], axis=1)
