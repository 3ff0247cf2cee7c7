"""Discriminators: a spectrally normalised trunk, and heads that judge (features, label) pairs."""

from collections.abc import Sequence
from typing import NamedTuple

from keras import ops

from r3cgan_tf.networks import filters
from r3cgan_tf.networks.layers import Conv, Dense, Network, channels_at, pyramid, saveable
from r3cgan_tf.tensors import Tensor, dtype_of, flat


class Stage(NamedTuple):
    """A convolution and a leaky ReLU."""

    outputs: int
    size: int
    stride: int
    residual: bool = False
    whitened: bool = False


@saveable
class Trunk(Network):
    def __init__(self, name: str, family: str, shape: Sequence[int], width: int) -> None:
        super().__init__(name)
        stages = TRUNKS[family](shape[0], width)
        inputs = [shape[-1]] + [stage.outputs for stage in stages]
        self.residual = [stage.residual for stage in stages]
        self.convs = [
            Conv(
                f"conv{i}",
                (s.size, s.size, inputs[i], s.outputs),
                s.stride,
                spectral=True,
                gain=0.6,
                through=filters.whitening(0.5) if s.whitened else None,
            )
            for i, s in enumerate(stages)
        ]
        self.units = pyramid(shape[0])[-1] ** 2 * inputs[-1]
        self.tapped = [
            i for i, last in enumerate([*(s.stride > 1 for s in stages[1:]), True]) if last
        ]
        self.map_channels = [stages[i].outputs for i in self.tapped]

    def call(self, batches: list[Tensor], frozen: bool = False) -> list[list[Tensor]]:
        """For each batch, its last output at each resolution.

        The batches stay apart, so that the generator's gradient crosses only its own.
        """
        seen = []
        for conv, residual in zip(self.convs, self.residual, strict=True):
            convolve = conv.bind(dtype_of(batches[0]), frozen)
            outputs = [ops.leaky_relu(convolve(x), 0.1) for x in batches]
            pairs = zip(batches, outputs, strict=True)
            batches = [ops.add(*pair) for pair in pairs] if residual else outputs
            seen.append(batches)
        return [list(maps) for maps in zip(*(seen[i] for i in self.tapped), strict=True)]


def features(trunk: Network, x: Tensor) -> Tensor:
    """A row for each image, from a trunk's last map. It changes no variable."""
    return flat(trunk([x], frozen=True)[0][-1])


@saveable
class ProjectionHead(Network):
    """A logit from a trunk's last map and a one-hot label (Miyato and Koyama, 2018)."""

    def __init__(self, name: str, units: int, classes: int, scale: float) -> None:
        super().__init__(name)
        self.scale = scale
        self.score = Dense("score", (units, 1), spectral=True, gain=0.6)
        self.project = Dense("project", (units, classes), bias=False, spectral=True, gain=0.6)

    def call(self, maps: list[Tensor], labels: list[Tensor]) -> list[Tensor]:
        score, project = self.score.bind("float32"), self.project.bind("float32")
        return [
            self.scale * (score(x)[:, 0] + ops.sum(project(x) * y, axis=1))
            for x, y in zip(map(flat, maps), labels, strict=True)
        ]


@saveable
class PlainHead(Network):
    """A logit from a trunk's last map alone."""

    def __init__(self, name: str, units: int, scale: float) -> None:
        super().__init__(name)
        self.scale = scale
        self.score = Dense("score", (units, 1), spectral=True, gain=0.6)

    def call(self, maps: list[Tensor], labels: list[Tensor]) -> list[Tensor]:
        score = self.score.bind("float32")
        return [self.scale * score(flat(x))[:, 0] for x in maps]


@saveable
class JointHead(Network):
    """A logit from a trunk's last map and a code z, through two hidden layers."""

    def __init__(self, name: str, units: int, latent: int, width: int, scale: float) -> None:
        super().__init__(name)
        self.scale = scale
        shapes = {"image": (units, width), "code": (latent, width), "hidden": (width, width)}
        self.dense = [
            Dense(name, shape, spectral=True, gain=0.6)
            for name, shape in (shapes | {"score": (width, 1)}).items()
        ]

    def call(self, maps: list[Tensor], codes: list[Tensor]) -> list[Tensor]:
        image, code, hidden, score = (layer.bind("float32") for layer in self.dense)
        both = (ops.leaky_relu(image(flat(x)) + code(z)) for x, z in zip(maps, codes, strict=True))
        return [self.scale * score(ops.leaky_relu(hidden(x)))[:, 0] for x in both]


def sngan(size: int, width: int) -> list[Stage]:
    """SN-GAN's standard CNN."""
    levels = len(pyramid(size)) - 1
    *widths, last = (max(1, 4 * width >> min(levels - level, 4)) for level in range(levels + 1))
    return [*(s for w in widths for s in (Stage(w, 3, 1), Stage(w, 4, 2))), Stage(last, 3, 1)]


def compact(size: int, width: int) -> list[Stage]:
    """One strided convolution for each level. Tiny images, with few levels, get one more."""
    sides = pyramid(size)
    stages = [Stage(channels_at(side, width), 4, 2) for side in sides[1:]]
    if size <= 16:
        stages.insert(0, Stage(width, 3, 1))
    return [stages[0]._replace(whitened=True), *stages[1:]]


def residual(size: int, width: int) -> list[Stage]:
    return [
        stage
        for down in compact(size, width)
        for stage in (down, *[Stage(down.outputs, 3, 1, residual=True)] * 2)
    ]


TRUNKS = {"paper": sngan, "compact": compact, "residual": residual}
