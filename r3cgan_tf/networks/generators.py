"""Class-conditional generators: (z, one-hot label) to an image in [-1, 1]."""

import itertools
from collections.abc import Sequence
from typing import Any

from keras import ops

from r3cgan_tf.networks import filters
from r3cgan_tf.networks.layers import (
    BatchNorm,
    Conv,
    Network,
    Stem,
    UpConv,
    channels_at,
    pyramid,
    saveable,
)
from r3cgan_tf.tensors import Tensor


def _as_map(x: Tensor, side: int) -> Tensor:
    return ops.reshape(x, (-1, side, side, x.shape[-1] // side**2))


def _with_label(x: Tensor, label: Tensor) -> Tensor:
    """LiteRT's converter takes a slice of no columns for all of them."""
    return ops.concatenate([x, label], axis=-1) if label.shape[-1] else x


def _unfold(x: Tensor, size: int) -> Tensor:
    """Sub-pixel upsampling: [n, s, s, 4c] to [n, size, size, c], where size is 2s or one less."""
    _, side, _, channels = x.shape
    rows = ops.transpose(ops.reshape(x, (-1, side, 2, channels // 2)), (0, 2, 1, 3))
    x = ops.reshape(rows, (-1, 2 * side, 2 * side, channels // 4))
    return x[:, :size, :size] if size % 2 else x


@saveable
class PaperGenerator(Network):
    """Triple-GAN's: a dense stem and 5x5 transposed convolutions, the label joined at each."""

    def __init__(
        self, name: str, shape: Sequence[int], classes: int, width: int, latent: int
    ) -> None:
        super().__init__(name)
        self.side, *sides = reversed(pyramid(shape[0]))
        widths = [max(4 * width >> level, width // 4) for level in range(len(sides))]
        units = self.side**2 * widths[0]
        self.stem = Stem("stem", (latent + classes, units), bias=False)
        self.stem_norm = BatchNorm("stem_norm", units)
        self.ups = [
            UpConv(f"up{i}", (5, 5, a + classes, b), sides[i], gain=0.5)
            for i, (a, b) in enumerate(itertools.pairwise([*widths, shape[-1]]))
        ]
        self.norms = [BatchNorm(f"norm{i}", b) for i, b in enumerate(widths[1:])]

    def call(self, z: Tensor, y: Tensor, training: bool = False) -> Tensor:
        x = self.stem(_with_label(z, y))
        x = _as_map(self.stem_norm(x[:, None, None, :], training=training), self.side)
        for up, norm in zip(self.ups, [*self.norms, None], strict=True):
            label = ops.tile(y[:, None, None, :], (1, x.shape[1], x.shape[2], 1))
            x = up(_with_label(ops.relu(x), label))
            x = norm(x, training=training) if norm else ops.tanh(x)
        return x


@saveable
class CompactGenerator(Network):
    """Does all its work at half the image's side or less, and ends in a sub-pixel convolution."""

    OVERSHOOT = 1.03  # tanh alone never reaches true black or white
    blocks = 0  # residual convolutions at each level

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        classes: int,
        width: int,
        latent: int,
        label_gain: float,
    ) -> None:
        super().__init__(name)
        self.size, self.label_gain = shape[0], label_gain
        sides = pyramid(shape[0])[:0:-1]
        self.side, widths = sides[0], [channels_at(side, width) for side in sides]
        units = self.side**2 * widths[0]
        self.stem = Stem("stem", (latent + classes, units), bias=False, gain=0.15)
        self.ups = [
            UpConv(f"up{i}", (3, 3, a, b), sides[i + 1], bias=False, through=filters.repeating)
            for i, (a, b) in enumerate(itertools.pairwise(widths))
        ]
        self.norms = [BatchNorm(f"norm{i}", b) for i, b in enumerate(widths)]
        self.residuals = [
            [
                (Conv(f"conv{i}_{j}", (3, 3, b, b), bias=False), BatchNorm(f"norm{i}_{j}", b))
                for j in range(self.blocks)
            ]
            for i, b in enumerate(widths)
        ]
        last = (3, 3, widths[-1], 4 * shape[-1])
        self.out = Conv("out", last, bias=False, gain=1.3, through=filters.colouring(0.15))

    def call(self, z: Tensor, y: Tensor, training: bool = False) -> Tensor:
        x = _as_map(self.stem(_with_label(z, y * self.label_gain)), self.side)
        for up, norm, residuals in zip([None, *self.ups], self.norms, self.residuals, strict=True):
            x = ops.relu(norm(up(x) if up else x, training=training))
            for conv, conv_norm in residuals:
                x = ops.relu(x + conv_norm(conv(x), training=training))
        return ops.clip(ops.tanh(_unfold(self.out(x), self.size)) * self.OVERSHOOT, -1, 1)


@saveable
class ResidualGenerator(CompactGenerator):
    blocks = 2


def generator(name: str, family: str, label_gain: float, **sizes: Any) -> Network:
    if family == "paper":
        return PaperGenerator(name, **sizes)
    kind = {"compact": CompactGenerator, "residual": ResidualGenerator}[family]
    return kind(name, label_gain=label_gain, **sizes)
