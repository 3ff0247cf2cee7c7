"""Two ImageNet classifiers in TensorFlow operations, on the weights that timm publishes.

Each maps float RGB images from 0 to 1 to its pooled features and its logits.
"""

import re
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from r3cgan_tf.tensors import IMAGENET_DEVIATION, IMAGENET_MEAN, Tensor


class Backbone:
    EPSILON: float

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Folds each batch norm into the convolution before it."""
        self.convs = {}
        for key, kernel in arrays.items():
            if kernel.ndim == 4:
                name = key.removesuffix(".weight")
                norm = re.sub(r"conv(\d?)$", r"bn\1", name).replace("downsample.0", "downsample.1")
                deviation = np.sqrt(arrays[f"{norm}.running_var"] + self.EPSILON)
                scale = arrays[f"{norm}.weight"] / deviation
                bias = arrays[f"{norm}.bias"] - arrays[f"{norm}.running_mean"] * scale
                folded = tf.constant(kernel.transpose(2, 3, 1, 0) * scale), tf.constant(bias)
                self.convs[name.removesuffix(".conv")] = folded
        self.head = tf.constant(arrays["fc.weight"].T), tf.constant(arrays["fc.bias"])

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = tf.reduce_mean(self.last_map(images), axis=(1, 2))
        return features, features @ self.head[0] + self.head[1]

    def last_map(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def conv(self, x: Tensor, name: str, stride: int = 1, padded: bool = True) -> Tensor:
        kernel, bias = self.convs[name]
        if padded and stride > 1:  # PyTorch pads both sides alike, and "SAME" would not
            x, padded = _pad(x, kernel.shape[0] // 2), False
        return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, "SAME" if padded else "VALID"), bias)


def _pad(x: Tensor, margin: int) -> Tensor:
    return tf.pad(x, [[0, 0], [margin, margin], [margin, margin], [0, 0]])


def _shrink(x: Tensor) -> Tensor:
    return tf.nn.max_pool2d(x, 3, 2, "VALID")


class ResNet18(Backbone):
    """It sees small images at 64 pixels, and so costs a fortieth of Inception."""

    EPSILON = 1e-5
    MIN_SIDE = 64

    def last_map(self, images: Tensor) -> Tensor:
        x = tf.image.resize(images, [max(self.MIN_SIDE, images.shape[1])] * 2)
        x = (x - IMAGENET_MEAN) / IMAGENET_DEVIATION
        x = _shrink(_pad(tf.nn.relu(self.conv(x, "conv1", 2)), 1))
        for block in (f"layer{stage}.{i}" for stage in range(1, 5) for i in range(2)):
            narrows = f"{block}.downsample.0" in self.convs
            shortcut = self.conv(x, f"{block}.downsample.0", 2) if narrows else x
            x = tf.nn.relu(self.conv(x, f"{block}.conv1", 2 if narrows else 1))
            x = tf.nn.relu(self.conv(x, f"{block}.conv2") + shortcut)
        return x


class InceptionV3(Backbone):
    EPSILON = 1e-3
    SIDE = 299

    def last_map(self, images: Tensor) -> Tensor:
        x = tf.image.resize(2 * images - 1, (self.SIDE, self.SIDE))
        x = self._unit(self._unit(x, "Conv2d_1a_3x3", 2, False), "Conv2d_2a_3x3", 1, False)
        x = self._unit(_shrink(self._unit(x, "Conv2d_2b_3x3")), "Conv2d_3b_1x1")
        x = _shrink(self._unit(x, "Conv2d_4a_3x3", 1, False))
        for block in ("5b", "5c", "5d"):
            x = self._block(x, block, "5x5", "3x3dbl")
        x = self._reduction(x, "6a", "3x3", "3x3dbl")
        for block in ("6b", "6c", "6d", "6e"):
            x = self._block(x, block, "7x7", "7x7dbl")
        x = self._reduction(x, "7a", "3x3", "7x7x3")
        for block in ("7b", "7c"):
            x = self._block(x, block, "3x3", "3x3dbl")
        return x

    def _unit(self, x: Tensor, name: str, stride: int = 1, padded: bool = True) -> Tensor:
        return tf.nn.relu(self.conv(x, name, stride, padded))

    def _branch(self, x: Tensor, block: str, kind: str, stride: int = 1) -> Tensor:
        """Its units in their numbered order. The last may be strided, or two side by side."""
        stem = f"Mixed_{block}.branch{kind}"
        names = sorted(name for name in self.convs if name == stem or name.startswith(f"{stem}_"))
        ends = 2 if names[-1].endswith("b") else 1
        for name in names[:-ends]:
            x = self._unit(x, name)
        return tf.concat([self._unit(x, name, stride, stride == 1) for name in names[-ends:]], -1)

    def _block(self, x: Tensor, block: str, *kinds: str) -> Tensor:
        averaged = tf.nn.avg_pool2d(_pad(x, 1), 3, 1, "VALID")  # PyTorch counts the padding
        branches = [self._branch(x, block, kind) for kind in ("1x1", *kinds)]
        return tf.concat([*branches, self._branch(averaged, block, "_pool")], -1)

    def _reduction(self, x: Tensor, block: str, *kinds: str) -> Tensor:
        return tf.concat([*(self._branch(x, block, kind, 2) for kind in kinds), _shrink(x)], -1)
