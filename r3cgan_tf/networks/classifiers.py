"""Classifiers: an image to its logits and its hidden layers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import keras
from keras import ops

from r3cgan_tf.networks import filters
from r3cgan_tf.networks.layers import (
    BatchNorm,
    Conv,
    Dense,
    Network,
    channels_at,
    pyramid,
    saveable,
)
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class Prediction(NamedTuple):
    logits: Tensor
    features: Tensor  # the last hidden layer
    maps: Sequence[Tensor] = ()  # the last output at each resolution


class Stage(NamedTuple):
    """A convolution, batch norm and leaky ReLU."""

    outputs: int
    size: int = 3
    stride: int = 1
    padding: str = "same"
    pooled: bool = False  # followed by max pooling and dropout
    adds: int = 0  # the input of the stage this many back, where 1 is its own
    whitened: bool = False


@saveable
class Classifier(Network):
    """Only one that `serves` keeps the statistics that a call without `training` needs."""

    def __init__(
        self,
        name: str,
        family: str,
        shape: Sequence[int],
        classes: int,
        width: int,
        dropout: float = 0.0,
        serves: bool = True,
    ) -> None:
        super().__init__(name)
        stages = CLASSIFIERS[family](shape[0], width)
        self.dropout, self.wiring = dropout, [(stage.pooled, stage.adds) for stage in stages]
        inputs = [shape[-1]] + [stage.outputs for stage in stages]
        self.convs = [
            Conv(
                f"conv{i}",
                (s.size, s.size, inputs[i], s.outputs),
                s.stride,
                s.padding,
                bias=False,
                gain=0.6,
                through=filters.whitening(1.0) if s.whitened else None,
            )
            for i, s in enumerate(stages)
        ]
        self.norms = [BatchNorm(f"norm{i}", b, tracked=serves) for i, b in enumerate(inputs[1:])]
        self.head = Dense("head", (inputs[-1], classes), gain=0.6)
        shrinks = [s.stride > 1 or s.pooled or s.padding == "valid" for s in stages[1:]]
        self.tapped = [i for i, last in enumerate([*shrinks, True]) if last]
        self.map_channels = [stages[i].outputs for i in self.tapped]
        self.units = inputs[-1]  # of its features

    def twin(self, name: str) -> Self:
        return self.remade(name=name, serves=True)

    def call(
        self, x: Tensor, draws: Draws | None = None, training: bool = False, noise: float = 0.0
    ) -> Prediction:
        """`draws` turns dropout on, and `noise` of that deviation on each normalised map."""
        seen = [x]
        for conv, norm, (pooled, adds) in zip(self.convs, self.norms, self.wiring, strict=True):
            x = norm(conv(x), training=training)
            if noise:
                deviation = ops.cast(noise * norm.scale, dtype_of(x))
                x = x + deviation * ops.cast(keras.random.normal(x.shape, seed=draws), dtype_of(x))
            x = ops.leaky_relu(x, 0.1)
            if adds:
                x = x + seen[-adds]
            if pooled:
                x = ops.max_pool(x, 2, 2, data_format="channels_last")
                if draws and self.dropout:
                    x = keras.random.dropout(x, self.dropout, seed=draws)
            seen.append(x)
        features = ops.mean(ops.cast(x, "float32"), axis=(1, 2))
        return Prediction(self.head(features), features, [seen[i + 1] for i in self.tapped])


def cnn13(side: int, width: int) -> list[Stage]:
    def block(outputs: int) -> list[Stage]:
        return [Stage(outputs), Stage(outputs), Stage(outputs, pooled=True)]

    neck = Stage(4 * width, padding="valid" if side >= 12 else "same")
    return [*block(width), *block(2 * width), neck, Stage(2 * width, 1), Stage(width, 1)]


def compact(side: int, width: int) -> list[Stage]:
    """Two convolutions at each level. Only tiny images are worked on at their full size."""
    first, *others = pyramid(side)[side > 16 :]
    size, stride = (3, 1) if first == side else (4, 2)
    outputs = channels_at(first, width)
    stages = [Stage(outputs, size, stride, whitened=True), Stage(outputs)]
    for each in others:
        stages += [Stage(channels_at(each, width), stride=2), Stage(channels_at(each, width))]
    return stages


def residual(side: int, width: int) -> list[Stage]:
    """From full size down: a pooled convolution and a residual block at each level."""
    stages = [Stage(channels_at(side, width), whitened=True)]
    for each in pyramid(side)[1:]:
        outputs = channels_at(each, width)
        stages += [Stage(outputs, pooled=True), Stage(outputs), Stage(outputs, adds=2)]
    return stages


CLASSIFIERS = {"paper": cnn13, "compact": compact, "residual": residual}
