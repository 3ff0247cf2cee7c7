"""A user's model as the classifier, the generator or a discriminator's trunk."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
from keras import ops

from r3cgan_tf.errors import UserError
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.networks.given import Given
from r3cgan_tf.networks.layers import saveable
from r3cgan_tf.tensors import Draws, Tensor, dtype_of, flat

_MAX_MATCHED_CHANNELS = 256  # matching moments costs the cube of this


@saveable
class GivenClassifier(Given):
    """Images to logits, or to a dictionary with `logits`, `features` and `maps`."""

    role = "classifier"

    def __init__(
        self,
        name: str,
        model: keras.Model,
        shape: Sequence[int],
        classes: int,
        serves: bool = True,
        original: Self | None = None,
    ) -> None:
        super().__init__(name, model, original)
        self.serves = serves
        said = self.call(*self._examples())
        if tuple(said.logits.shape) != (2, classes):
            shown = tuple(said.logits.shape[1:])
            raise UserError(f"The classifier gives {shown} for an image. Give {classes} logits.")
        if ops.min(said.logits) >= 0 and ops.max(ops.abs(ops.sum(said.logits, 1) - 1)) < 1e-2:
            raise UserError("The classifier gives probabilities. Take its last softmax off.")
        self.units, self.map_channels = said.features.shape[1], [x.shape[-1] for x in said.maps]

    def call(self, x: Tensor, draws: Draws | None = None, training: bool = False) -> Prediction:
        """A student's pass without `draws` is a probe, which must leave no trace."""
        keeps = training and (self.serves or draws is not None)
        outputs, features, maps = self.run(ops.cast(x, "float32"), training=training, keeps=keeps)
        if isinstance(outputs, Mapping):
            features, maps = outputs.get("features", features), outputs.get("maps", maps)
            outputs = outputs["logits"]
        logits = ops.cast(outputs, "float32")
        return Prediction(logits, flat(logits if features is None else features), _matched(maps))

    def twin(self, name: str) -> Self:
        return self.remade(name=name, original=self, serves=True)

    def _examples(self) -> list[Any]:
        return [_noise(self.made_with.shape)]


@saveable
class GivenGenerator(Given):
    """`[z, one-hot labels]`, or z alone where there are no `classes`, to images from -1 to 1."""

    role = "generator"

    def __init__(
        self,
        name: str,
        model: keras.Model,
        shape: Sequence[int],
        classes: int,
        latent: int,
        original: Self | None = None,
    ) -> None:
        super().__init__(name, model, original)
        made = tuple(self.call(_noise([latent]), _noise([classes])).shape[1:])
        if made != tuple(shape):
            raise UserError(f"The generator gives images of {made}, and the data's are {shape}.")

    def call(self, z: Tensor, y: Tensor, training: bool = False) -> Tensor:
        inputs = [ops.cast(each, "float32") for each in (z, y)]
        images, _, _ = self.run(self._packed(*inputs), training=training, keeps=training)
        return ops.cast(images, dtype_of(z))

    def _packed(self, z: Tensor, y: Tensor) -> Any:
        return [z, y] if self.made_with.classes else z

    def _examples(self) -> list[Any]:
        return [self._packed(_noise([self.made_with.latent]), _noise([self.made_with.classes]))]


@saveable
class GivenTrunk(Given):
    """Images to the features that a discriminator's head judges."""

    role = "trunk"

    def __init__(
        self, name: str, model: keras.Model, shape: Sequence[int], original: Self | None = None
    ) -> None:
        super().__init__(name, model, original)
        (maps,) = self.call(self._examples(), frozen=True)
        self.units = math.prod(maps[-1].shape[1:])
        self.map_channels = [x.shape[-1] for x in _matched(maps)]

    def call(self, batches: list[Tensor], frozen: bool = False) -> list[list[Tensor]]:
        return [self._maps(ops.cast(x, "float32"), not frozen) for x in batches]

    def _maps(self, x: Tensor, training: bool) -> list[Tensor]:
        outputs, _, maps = self.run(x, training=training, keeps=training)
        last = keras.tree.flatten(outputs)[-1]
        if len(last.shape) != 4:
            last = ops.reshape(last, (-1, math.prod(last.shape[1:-1]), 1, last.shape[-1]))
        return [*(each for each in _matched(maps) if each.shape[1] != last.shape[1]), last]

    def _examples(self) -> list[Any]:
        return [_noise(self.made_with.shape)]


def _noise(shape: Sequence[int]) -> Tensor:
    return keras.random.uniform((2, *shape), -1, 1, seed=0)


def _matched(maps: Sequence[Tensor]) -> list[Tensor]:
    return [each for each in maps if each.shape[-1] <= _MAX_MATCHED_CHANNELS]
