"""DINOv2 (Oquab et al., 2023), on the weights that its authors publish for `transformers`.

It is written out, and not taken from keras-hub, to compute in bfloat16 and to open at once.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from keras import ops

from r3cgan_tf.networks.layers import Dense, Layer, Network
from r3cgan_tf.tensors import IMAGENET_DEVIATION, IMAGENET_MEAN, Tensor, dtype_of

_EPSILON = 1e-6

Arrays = Mapping[str, np.ndarray]


def _normalised(x: Tensor) -> Tensor:
    """Layer norm. Its scale and offset are folded into the layers that follow."""
    wide = ops.cast(x, "float32")
    wide = wide - ops.mean(wide, axis=-1, keepdims=True)
    spread = ops.rsqrt(ops.mean(wide * wide, axis=-1, keepdims=True) + _EPSILON)
    return ops.cast(wide * spread, dtype_of(x))


def _assign(layer: Dense, kernel: np.ndarray, bias: np.ndarray) -> None:
    layer.set_weights([kernel.astype(np.float32), bias.astype(np.float32)])


class Block(Layer):
    def __init__(self, name: str, width: int, heads: int, hidden: int) -> None:
        super().__init__(name)
        self.heads = heads
        self.query, self.key, self.value, self.mix = (
            Dense(f"{name}_{part}", (width, width)) for part in ("query", "key", "value", "mix")
        )
        self.up = Dense(f"{name}_up", (width, hidden))
        self.down = Dense(f"{name}_down", (hidden, width))

    def call(self, x: Tensor, *, tokens: int, last: bool) -> Tensor:
        """`x` has a row for each token. The `last` block works out only the class token's."""
        width = x.shape[1]

        def by_head(rows: Tensor, count: int) -> Tensor:
            split = ops.reshape(rows, (-1, count, self.heads, width // self.heads))
            return ops.transpose(split, (0, 2, 1, 3))

        def first(rows: Tensor) -> Tensor:
            return ops.reshape(rows, (-1, tokens, width))[:, 0]

        seen = _normalised(x)
        x, asking, count = (first(x), first(seen), 1) if last else (x, seen, tokens)
        keys = ops.swapaxes(by_head(self.key(seen), tokens), 2, 3)
        attention = ops.softmax(ops.matmul(by_head(self.query(asking), count), keys))
        found = ops.matmul(attention, by_head(self.value(seen), tokens))
        x = x + self.mix(ops.reshape(ops.transpose(found, (0, 2, 1, 3)), (-1, width)))
        return x + self.down(ops.gelu(self.up(_normalised(x)), approximate=False))

    def load(self, own: Arrays) -> None:
        def reading(layer: Dense, norm: str, name: str, gain: float = 1.0) -> None:
            kernel = gain * own[f"{name}.weight"].T
            bias = own[f"{norm}.bias"] @ kernel + gain * own[f"{name}.bias"]
            _assign(layer, own[f"{norm}.weight"][:, None] * kernel, bias)

        def writing(layer: Dense, name: str, scale: str) -> None:
            gain = own[f"{scale}.lambda1"]
            _assign(layer, own[f"{name}.weight"].T * gain, own[f"{name}.bias"] * gain)

        gain = (self.heads / self.query.kernel.shape[0]) ** 0.5
        reading(self.query, "norm1", "attention.attention.query", gain)
        reading(self.key, "norm1", "attention.attention.key")
        reading(self.value, "norm1", "attention.attention.value")
        writing(self.mix, "attention.output.dense", "layer_scale1")
        reading(self.up, "norm2", "mlp.fc1")
        writing(self.down, "mlp.fc2", "layer_scale2")


class Ends(Layer):
    """What lies before the blocks and after them. It is never trained."""

    def __init__(self, width: int, patch: int, grid: int) -> None:
        super().__init__("ends")
        self.patch, self.grid = patch, grid
        shapes = {"kernel": (patch * patch * 3, width), "places": (1 + grid**2, width)}
        self.kernel, self.places, self.scale, self.offset = (
            self.add_weight(shape, "zeros", name=name, trainable=False)
            for name, shape in (shapes | {"scale": (width,), "offset": (width,)}).items()
        )

    def call(self, x: Tensor) -> Tensor:
        """Images to tokens, the class token first."""
        (size, width), grid, dtype = self.kernel.shape, self.grid, dtype_of(x)
        lines = ops.reshape(x, (-1, self.patch, grid, size // self.patch))
        patches = ops.reshape(ops.transpose(lines, (0, 2, 1, 3)), (-1, size))
        tokens = ops.reshape(
            ops.matmul(patches, ops.cast(self.kernel, dtype)), (-1, grid**2, width)
        )
        tokens = ops.pad(tokens, ((0, 0), (1, 0), (0, 0))) + ops.cast(self.places, dtype)
        return ops.reshape(tokens, (-1, width))

    def load(self, arrays: Arrays) -> None:
        """ImageNet's scaling of the pixels is folded into the kernel."""
        kernel = arrays["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        kernel = kernel / np.array(IMAGENET_DEVIATION)[:, None]
        bias = arrays["embeddings.patch_embeddings.projection.bias"]
        bias = bias + np.einsum("yxco,c->o", kernel, 0.5 - np.array(IMAGENET_MEAN))
        (first,), others = np.split(arrays["embeddings.position_embeddings"][0], [1])
        side = round(len(others) ** 0.5)
        resize = _bicubic(side, self.grid)
        others = resize @ np.tensordot(resize, others.reshape(side, side, -1), 1)
        places = np.vstack([first + arrays["embeddings.cls_token"][0], *(others + bias)])
        last = arrays["layernorm.weight"], arrays["layernorm.bias"]
        values = kernel.reshape(self.kernel.shape) / 2, places, *last
        self.set_weights([each.astype(np.float32) for each in values])


def _bicubic(old: int, new: int) -> np.ndarray:
    """The matrix of PyTorch's resizing, whose cubic is not TensorFlow's or Pillow's."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    gap, matrix = np.abs(taps - centres), np.zeros((new, old))
    near, far = np.polyval([1.25, -2.25, 0, 1], gap), np.polyval([-0.75, 3.75, -6, 3], gap)
    places = np.arange(new)[:, None], taps.clip(0, old - 1)
    np.add.at(matrix, places, np.where(gap <= 1, near, far))
    return matrix


class Dinov2(Network):
    """RGB images from -1 to 1 to the class token. Only the last `tuned` blocks learn.

    A twin shares the others with its `original`.
    """

    def __init__(
        self,
        side: int,
        width: int,
        depth: int,
        heads: int,
        hidden: int,
        patch: int,
        tuned: int = 0,
        original: Self | None = None,
    ) -> None:
        super().__init__("trunk")
        self.ends: Ends = original.ends if original else Ends(width, patch, side // patch)
        self.blocks: list[Block] = []
        for i in range(depth):
            learns = i >= depth - tuned
            shared = original.blocks[i] if original and not learns else None
            self.blocks.append(shared or Block(f"block{i}", width, heads, hidden))
            self.blocks[-1].trainable = learns
        self.units = width

    def call(self, x: Tensor) -> Tensor:
        x, ends = self.ends(x), self.ends
        for block in self.blocks:
            x = block(x, tokens=1 + ends.grid**2, last=block is self.blocks[-1])
        return _normalised(ops.cast(x, "float32")) * ends.scale + ends.offset

    def load(self, arrays: Arrays) -> None:
        self.ends.load(arrays)
        for i, block in enumerate(self.blocks):
            stem = f"encoder.layer.{i}."
            block.load({k.removeprefix(stem): v for k, v in arrays.items() if k.startswith(stem)})
