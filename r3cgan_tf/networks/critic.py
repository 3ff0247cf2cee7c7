"""A frozen ResNet-50 as G's critic, and the small networks that learn to read its maps."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from keras import ops

from r3cgan_tf.networks.groups import Group
from r3cgan_tf.networks.layers import Conv, Dense, Layer, Network
from r3cgan_tf.tensors import IMAGENET_DEVIATION, IMAGENET_MEAN, Tensor, dtype_of

_BLOCKS = (3, 4, 3)  # of the 3, 4, 6 and 3 that it has. At 64 pixels, later maps are of 2x2
_EPSILON = 1e-5
# Larger images are shrunk to about this. Else it sees only textures, and G keeps to one layout.
_SIDE = 64


def _padded(x: Tensor, margin: int) -> Tensor:
    return ops.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])


class _Folded(Conv):
    """A convolution with its batch norm in it. Its name is timm's, with _ for each dot."""

    def product(self, x: Tensor, kernel: Tensor) -> Tensor:
        if self.stride == 1 or kernel.shape[0] == 1:
            return ops.conv(x, kernel, self.stride, "same", "channels_last")
        # PyTorch pads both sides alike, and "same" would not.
        return ops.conv(_padded(x, kernel.shape[0] // 2), kernel, 2, "valid", "channels_last")

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        name = self.name.replace("_", ".")
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = arrays[f"{norm}.weight"] / np.sqrt(arrays[f"{norm}.running_var"] + _EPSILON)
        bias = arrays[f"{norm}.bias"] - arrays[f"{norm}.running_mean"] * scale
        self.set_weights([arrays[f"{name}.weight"].transpose(2, 3, 1, 0) * scale, bias])


class _Bottleneck(Layer):
    def __init__(self, name: str, inputs: int, width: int, stride: int) -> None:
        super().__init__(name)
        self.narrow = _Folded(f"{name}_conv1", (1, 1, inputs, width))
        self.middle = _Folded(f"{name}_conv2", (3, 3, width, width), stride)
        self.widen = _Folded(f"{name}_conv3", (1, 1, width, 4 * width))
        self.shortcut = None
        if inputs != 4 * width:
            self.shortcut = _Folded(f"{name}_downsample_0", (1, 1, inputs, 4 * width), stride)

    def call(self, x: Tensor) -> Tensor:
        branch = self.widen(ops.relu(self.middle(ops.relu(self.narrow(x)))))
        return ops.relu(branch + (self.shortcut(x) if self.shortcut else x))


class ResNetCritic(Network):
    """Images to maps at a quarter, an eighth and a sixteenth of the side that it sees."""

    def __init__(self, name: str, width: int) -> None:
        super().__init__(name)
        self.stem = _Folded("conv1", (7, 7, 3, width), 2)
        self.map_channels = [4 * width << level for level in range(len(_BLOCKS))]
        self.levels = [
            [
                _Bottleneck(f"layer{i + 1}_{j}", b if j else a, b // 4, 2 if i and not j else 1)
                for j in range(_BLOCKS[i])
            ]
            for i, (a, b) in enumerate(itertools.pairwise([width, *self.map_channels]))
        ]

    def call(self, x: Tensor) -> list[Tensor]:
        if (window := x.shape[1] // _SIDE) > 1:
            x = ops.average_pool(x, window, window, data_format="channels_last")
        # As a product, since broadcasting over three channels is slow. It makes grey into RGB too.
        scale = 0.5 / np.array([IMAGENET_DEVIATION])
        colours = scale if x.shape[-1] == 1 else np.diag(scale[0])
        offset = (0.5 - np.array(IMAGENET_MEAN)) / IMAGENET_DEVIATION
        rows = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), ops.array(colours, dtype_of(x)))
        x = ops.reshape(ops.add(rows, ops.array(offset, dtype_of(x))), (*x.shape[:3], 3))
        x = ops.max_pool(_padded(ops.relu(self.stem(x)), 1), 3, 2, data_format="channels_last")
        maps = []
        for blocks in self.levels:
            for block in blocks:
                x = block(x)
            maps.append(x)
        return maps

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        for layer in self._flatten_layers():
            if isinstance(layer, _Folded):
                layer.load(arrays)


class _Reader(Conv):
    """A 1x1 convolution of channels that are first standardised, at no cost for an image."""

    FLOOR = 0.1  # of the mean variance, so that a channel which real images never use stays quiet

    def __init__(self, name: str, inputs: int, outputs: int, gain: float, spectral: bool) -> None:
        super().__init__(name, (1, 1, inputs, outputs), bias=False, spectral=spectral, gain=gain)
        self.offset = self.add_weight((outputs,), "zeros", name="offset")
        self.mean = self.add_weight((inputs,), "zeros", name="mean", trainable=False)
        self.deviation = self.add_weight((inputs,), "ones", name="deviation", trainable=False)

    def calibrate(self, real: np.ndarray) -> None:
        variance = real.var(axis=(0, 1, 2))
        self.mean.assign(real.mean(axis=(0, 1, 2)))
        self.deviation.assign(np.sqrt(variance + self.FLOOR * variance.mean() + 1e-12))

    def call(self, batches: list[Tensor]) -> list[Tensor]:
        kernel = self.applied_kernel() / self.deviation[:, None]
        offset = self.offset - ops.matmul(self.mean[None], kernel[0, 0])[0]
        kernel, offset = (ops.cast(each, dtype_of(batches[0])) for each in (kernel, offset))
        return [ops.add(self.product(x, kernel), offset) for x in batches]


class PatchHeads(Network):
    """For each of a critic's maps, a logit at each place, with the condition projected on it."""

    RATE = 1 / 3  # of a discriminator's on pixels: these start from features that mean something

    def __init__(
        self, name: str, channels: Sequence[int], width: int, conditions: int, scale: float
    ) -> None:
        super().__init__(name)
        self.scale, last = scale, len(channels) - 1
        self.readers = [_Reader(f"read{i}", c, width, 0.6, True) for i, c in enumerate(channels)]
        self.convs = [
            Conv(f"conv{i}", (3, 3, width, width), 1 + (i < last), spectral=True, gain=0.6)
            for i in range(len(channels))
        ]
        self.scores = [
            Dense(f"score{i}", (width, 1 + conditions), spectral=True, gain=0.6)
            for i in range(len(channels))
        ]

    def call(
        self, batches: list[list[Tensor]], condition: Tensor
    ) -> tuple[list[list[Tensor]], list[list[Tensor]]]:
        """For each batch of maps: its logits, and its first hidden layers. All share rows."""
        weights = ops.concatenate([ops.ones_like(condition[:, :1]), condition], 1)[:, :, None]
        logits, hidden = [], []
        for i, maps in enumerate(zip(*batches, strict=True)):
            conv, score = self.convs[i].bind(dtype_of(maps[0])), self.scores[i].bind("float32")
            hidden.append([ops.leaky_relu(x, 0.1) for x in self.readers[i](list(maps))])
            last = (score(ops.cast(ops.leaky_relu(conv(x), 0.1), "float32")) for x in hidden[-1])
            places = (ops.reshape(x, (x.shape[0], -1, x.shape[-1])) for x in last)
            logits.append([self.scale * ops.matmul(x, weights) for x in places])
        return _by_batch(logits), _by_batch(hidden)

    def calibrate(self, real: Sequence[np.ndarray]) -> None:
        for reader, maps in zip(self.readers, real, strict=True):
            reader.calibrate(maps)

    def parameter_groups(self) -> list[Group]:
        (hidden,) = super().parameter_groups()
        return [hidden._replace(name="patch_heads", scale=self.RATE)]


class Probe(Network):
    """Class logits from the mean of a critic's last map."""

    def __init__(self, name: str, channels: int, classes: int) -> None:
        super().__init__(name)
        self.reader = _Reader("read", channels, classes, 0.1, False)

    def call(self, maps: Tensor) -> Tensor:
        mean = ops.mean(ops.cast(maps, "float32"), axis=(1, 2), keepdims=True)
        return self.reader([mean])[0][:, 0, 0]

    def parameter_groups(self) -> list[Group]:
        return []


def _by_batch(by_level: list[list[Tensor]]) -> list[list[Tensor]]:
    return [list(each) for each in zip(*by_level, strict=True)]
