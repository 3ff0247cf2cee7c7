"""The package's networks as models of Keras's own layers, which load without this package."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import keras
from keras import layers, ops

from r3cgan_tf.tensors import Tensor

_spelling_out = contextvars.ContextVar("spelling_out", default=False)


@contextlib.contextmanager
def spelt_out() -> Iterator[None]:
    """A network that is called on a `keras.Input` then leaves its operations, and not itself."""
    token = _spelling_out.set(True)
    try:
        yield
    finally:
        _spelling_out.reset(token)


class Spellable:
    call: Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _spelling_out.get():
            return self.call(*args, **kwargs)
        return super().__call__(*args, **kwargs)  # type: ignore[misc]


def is_symbolic(x: Any) -> bool:
    return isinstance(x, keras.KerasTensor)


def _applied(layer: keras.Layer, x: Tensor, kernel: Tensor) -> Tensor:
    y = layer(x)
    layer.set_weights([ops.convert_to_numpy(kernel)])
    return y


def dense(x: Tensor, kernel: Tensor) -> Tensor:
    return _applied(layers.Dense(kernel.shape[1], use_bias=False), x, kernel)


def conv(x: Tensor, kernel: Tensor, stride: int, padding: str) -> Tensor:
    size, _, _, outputs = kernel.shape
    layer = layers.Conv2D(outputs, size, stride, padding, "channels_last", use_bias=False)
    return _applied(layer, x, kernel)


def up_conv(x: Tensor, kernel: Tensor) -> Tensor:
    size, _, outputs, _ = kernel.shape
    layer = layers.Conv2DTranspose(
        outputs, size, 2, "same", data_format="channels_last", use_bias=False
    )
    return _applied(layer, x, kernel)
