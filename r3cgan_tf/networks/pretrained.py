"""A classifier that is a pretrained trunk and a linear head."""

import json
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from r3cgan_tf.networks import architecture
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.networks.dinov2 import Dinov2
from r3cgan_tf.networks.given import Given
from r3cgan_tf.networks.groups import Group
from r3cgan_tf.networks.layers import Dense, Network, saveable
from r3cgan_tf.tensors import Draws, Tensor

_TRUNK_RATE = 0.002  # of the head's


class KerasTrunk(Given):
    """A model from RGB images to rows of features. Batch norm keeps its statistics."""

    role = "backbone"
    same_on_replicas = True

    def __init__(self, side: int, model: str, original: Self | None = None) -> None:
        made = original.inner.model if original else architecture.from_text(model, self.role)
        super().__init__("trunk", made, original)
        self.units = made.output.shape[1]

    def call(self, x: Tensor) -> Tensor:
        features, _, _ = self.run(ops.cast(x, "float32"), training=False, keeps=False)
        return ops.cast(features, "float32")

    def load(self, arrays: list[np.ndarray]) -> None:
        for variable, array in zip(self.own, arrays, strict=True):
            variable.assign(array)
        self.finalize_state()

    def _changing(self) -> dict[int, float]:
        """It is never called in training mode, so a twin shares its statistics too."""
        return {}

    def _examples(self) -> list[Any]:
        return [ops.zeros((1, self.made_with.side, self.made_with.side, 3))]


@saveable
class PretrainedClassifier(Network):
    """`trunk` is JSON of the arguments of a `Dinov2`, or of a `KerasTrunk`.

    Its weights are loaded afterwards, and a twin shares the frozen ones with its `original`.
    """

    def __init__(self, name: str, trunk: str, classes: int, original: Self | None = None) -> None:
        super().__init__(name)
        arguments = json.loads(trunk)
        kind = KerasTrunk if "model" in arguments else Dinov2
        self.trunk: keras.Model = kind(**arguments, original=original and original.trunk)
        self.head = Dense("head", (self.trunk.units, classes))
        self.units, self.map_channels = self.trunk.units, list[int]()

    def call(self, x: Tensor, draws: Draws | None = None, training: bool = False) -> Prediction:
        features = self.features(x)
        return Prediction(self.head(features), features)

    def features(self, x: Tensor) -> Tensor:
        """Of unit length."""
        return ops.normalize(self.trunk(x if x.shape[-1] == 3 else ops.repeat(x, 3, axis=-1)))

    def twin(self, name: str) -> Self:
        return self.remade(name=name, original=self)

    def initialise(self, rng: np.random.Generator) -> None:
        """Nothing in it is random."""

    def parameter_groups(self) -> list[Group]:
        return [Group("backbone", self.trunk.trainable_weights, scale=_TRUNK_RATE)]
