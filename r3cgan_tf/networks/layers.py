"""The layers that the package's own networks are made of, and their base class.

Weights are float32 and exist from construction. A layer computes in the dtype of its input, so one
network trains in bfloat16 and serves in float32.
"""

import inspect
import math
import types
from collections.abc import Callable
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from r3cgan_tf.networks import kernels, plain
from r3cgan_tf.networks.filters import Filter
from r3cgan_tf.networks.groups import HIDDEN, Group
from r3cgan_tf.tensors import Tensor, dtype_of

saveable = keras.saving.register_keras_serializable("r3cgan_tf")


class Layer(plain.Spellable, keras.layers.Layer):
    same_on_replicas = True  # its state comes from the weights, or from the whole batch

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.built = True


class Linear(Layer):
    """A kernel whose last axis is the output, with an optional bias and spectral normalisation.

    `gain` scales the first weights. `through` is a fixed map from the weights to the kernel.
    A `hidden` kernel is one that Muon may orthogonalise.
    """

    hidden = True

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        *,
        bias: bool = True,
        spectral: bool = False,
        gain: float = 1.0,
        through: Filter | None = None,
    ) -> None:
        super().__init__(name)
        self.gain, self.through = gain, through
        self.kernel = self.add_weight(shape, "zeros", name="kernel")
        self.bias = self.add_weight(shape[-1:], "zeros", name="bias") if bias else None
        self.direction = (
            self.add_weight((1, shape[-1]), "zeros", name="direction", trainable=False)
            if spectral
            else None
        )

    def fan_in(self) -> float:
        return float(math.prod(self.kernel.shape[:-1]))

    def initialise(self, rng: np.random.Generator) -> None:
        noise = rng.standard_normal(self.kernel.shape, np.float32)
        self.kernel.assign(noise * (self.gain / math.sqrt(self.fan_in())))
        if self.direction is not None:
            self.direction.assign(rng.standard_normal(self.direction.shape, np.float32))

    def product(self, x: Tensor, kernel: Tensor) -> Tensor:
        raise NotImplementedError

    def applied_kernel(self, frozen: bool = False) -> Tensor:
        kernel = ops.convert_to_tensor(self.kernel)
        if self.direction is not None:
            kernel = kernel * (1 / self._largest_singular_value(kernel, frozen))
        return self.through(kernel) if self.through else kernel

    def bind(self, dtype: str, frozen: bool = False) -> Callable[[Tensor], Tensor]:
        """The layer as a function, so that several batches share one normalised kernel.

        If `frozen`, spectral normalisation leaves its state as it is.
        """
        kernel = ops.cast(self.applied_kernel(frozen), dtype)
        if self.bias is None:
            return lambda x: self.product(x, kernel)
        bias = ops.cast(self.bias, dtype)
        return lambda x: ops.add(self.product(x, kernel), bias)

    def call(self, x: Tensor) -> Tensor:
        return self.bind(dtype_of(x))(x)

    def _largest_singular_value(self, kernel: Tensor, frozen: bool) -> Tensor:
        """One power iteration. Unlike Keras's wrapper, it lets the gradient through the value."""
        assert self.direction is not None
        matrix = ops.reshape(kernel, (-1, kernel.shape[-1]))
        left = ops.reshape(ops.matmul(matrix, ops.reshape(self.direction, (-1, 1))), (1, -1))
        left = ops.stop_gradient(left * ops.rsqrt(ops.sum(ops.square(left)) + 1e-12))
        right = ops.matmul(left, matrix)
        value = ops.sqrt(ops.sum(ops.square(right)) + 1e-12)
        if not frozen:
            self.direction.assign(ops.stop_gradient(right / value))
        return value


class Dense(Linear):
    # A head has a column for each class, and orthogonalising would treat rare and common alike.
    hidden = False

    def product(self, x: Tensor, kernel: Tensor) -> Tensor:
        if plain.is_symbolic(x):
            return plain.dense(x, kernel)
        if len(x.shape) == 2:
            return ops.matmul(x, kernel)
        rows = ops.reshape(x, (-1, x.shape[-1]))  # one product is far faster than a batch of them
        return ops.reshape(ops.matmul(rows, kernel), (-1, *x.shape[1:-1], kernel.shape[-1]))


class Stem(Dense):
    """A generator's first layer."""

    hidden = True


class Conv(Linear):
    """Its `shape` is (size, size, inputs, outputs)."""

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        stride: int = 1,
        padding: str = "same",
        **options: Any,
    ) -> None:
        super().__init__(name, shape, **options)
        self.stride, self.padding = stride, padding

    def product(self, x: Tensor, kernel: Tensor) -> Tensor:
        return kernels.conv(x, kernel, self.stride, self.padding)


class UpConv(Linear):
    """A transposed convolution of stride 2 that ends at `side`."""

    def __init__(self, name: str, shape: tuple[int, ...], side: int, **options: Any) -> None:
        super().__init__(name, shape, **options)
        self.side = side

    def fan_in(self) -> float:
        return super().fan_in() / 4

    def product(self, x: Tensor, kernel: Tensor) -> Tensor:
        return kernels.up_conv(x, kernel, self.side)


class BatchNorm(Layer):
    """Over [n, h, w, c]. Only a layer that is `tracked` keeps the statistics that serving needs."""

    MOMENTUM = 0.95

    def __init__(self, name: str, channels: int, *, tracked: bool = True) -> None:
        super().__init__(name)
        self.tracked = tracked
        self.scale = self.add_weight((channels,), "ones", name="scale")
        self.offset = self.add_weight((channels,), "zeros", name="offset")
        if tracked:
            self.mean = self.add_weight((channels,), "zeros", name="mean", trainable=False)
            self.variance = self.add_weight((channels,), "ones", name="variance", trainable=False)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not training:
            scale = self.scale * ops.rsqrt(self.variance + kernels.EPSILON)
            offset = self.offset - self.mean * scale
            return ops.add(x * ops.cast(scale, dtype_of(x)), ops.cast(offset, dtype_of(x)))
        y, mean, variance = kernels.batch_norm(x, self.scale.value, self.offset.value)
        if self.tracked:
            follow(self.mean, ops.stop_gradient(mean), self.MOMENTUM)
            follow(self.variance, ops.stop_gradient(variance), self.MOMENTUM)
        return y


def follow(average: keras.Variable, value: Tensor, decay: Tensor) -> None:
    """Eq. 7: one step of an exponential moving average."""
    average.assign(value + decay * (average - value))


class Network(plain.Spellable, keras.Model):
    """A `keras.Model` that is built at once, and whose config is the arguments that made it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        network = super().__new__(cls, *args, **kwargs)
        _, *bound = inspect.signature(cls.__init__).bind(None, *args, **kwargs).arguments.items()
        # In a namespace, where Keras neither tracks nor saves what it finds.
        object.__setattr__(network, "made_with", types.SimpleNamespace(**dict(bound)))
        return network

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        """A twin that is made from it shares nothing with its `original`."""
        return {k: v for k, v in vars(self.made_with).items() if k != "original"}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config)

    def remade(self, **changes: Any) -> Self:
        return type(self)(**vars(self.made_with) | changes)

    def twin(self, name: str) -> Self:
        """A network of the same shape, to hold an average of this one."""
        return self.remade(name=name)

    def initialise(self, rng: np.random.Generator) -> None:
        for layer in self._linear_layers():
            layer.initialise(rng)

    def parameter_groups(self) -> list[Group]:
        kernels = [layer.kernel for layer in self._linear_layers() if layer.hidden]
        return [Group(HIDDEN, kernels, orthogonal=True)]

    def _linear_layers(self) -> list[Linear]:
        return [layer for layer in self._flatten_layers() if isinstance(layer, Linear)]


def pyramid(size: int) -> list[int]:
    """The sides from `size` down to 4 or 3, each half of the last, rounded up."""
    sides = [size]
    while sides[-1] > 4:
        sides.append(-(-sides[-1] // 2))
    return sides


def channels_at(side: int, width: int) -> int:
    """`width` channels at a side of 16, twice that at 8, and so on: equal work at each level."""
    return max(min(width, 16), min(4 * width, width * 16 // 2 ** math.ceil(math.log2(side))))
