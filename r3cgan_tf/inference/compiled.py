"""A function of tensors, compiled once, as a function of NumPy arrays with any number of rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from r3cgan_tf.networks import plain
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Tensor

Row = tuple[tuple[int, ...], str]  # the shape and dtype of one row of an input

_PIXELS_AT_ONCE = 256 * 32 * 32


def pieces(count: int, side: int) -> Iterator[slice]:
    """Of so many images, bounded in memory."""
    rows = min(1024, max(8, _PIXELS_AT_ONCE // side**2))
    return (slice(start, min(start + rows, count)) for start in range(0, count, rows))


class Compiled:
    """If `fixed`, the `weights` never change again, and go into the graph as constants."""

    def __init__(
        self,
        function: Callable[..., Any],
        inputs: Sequence[Row],
        weights: Sequence[keras.Variable] = (),
        *,
        fixed: bool = False,
        backend: str | None = None,
    ) -> None:
        self._function, self._inputs, self._weights, self._fixed = function, inputs, weights, fixed
        self._on_jax = (backend or keras.backend.backend()) == "jax"
        # oneDNN convolves one image in a plain loop, unless the kernels are constants.
        convolves = not weights or any(len(each.shape) == 4 for each in weights)
        self._fewest_rows = 2 if convolves and not fixed else 1

    def __call__(self, *arrays: np.ndarray) -> Any:
        count = len(arrays[0])
        if self._on_jax:  # which compiles for each number of rows
            run, rows = self._jax, 1 << (count - 1).bit_length()
        else:
            run, rows = self._tensorflow, max(count, self._fewest_rows)
        padded = (x if rows == count else np.resize(x, (rows, *x.shape[1:])) for x in arrays)
        with runtime.out_of_memory("Stop what else uses it, or set CUDA_VISIBLE_DEVICES=-1."):
            outputs = run(*padded)
        if isinstance(outputs, dict):
            return {name: np.array(each)[:count] for name, each in outputs.items()}
        if isinstance(outputs, tuple):
            return tuple(np.array(each)[:count] for each in outputs)
        return np.array(outputs)[:count]

    def in_graph(self, *tensors: Tensor) -> Any:
        """For use inside a larger TensorFlow function, or a Keras model."""
        import tensorflow as tf

        if not self._fixed or plain.is_symbolic(tensors[-1]):
            return self._function(*tensors)
        with tf.init_scope():
            arrays = [variable.numpy() for variable in self._weights]
        return self._with([tf.constant(array) for array in arrays], *tensors)

    def _with(self, values: Sequence[Tensor], *tensors: Tensor) -> Any:
        with keras.StatelessScope(list(zip(self._weights, values, strict=True))):
            return self._function(*tensors)

    @functools.cached_property
    def _tensorflow(self) -> Callable[..., Any]:
        import tensorflow as tf

        specs = [tf.TensorSpec((None, *shape), dtype) for shape, dtype in self._inputs]
        traced = tf.function(self.in_graph, autograph=False).get_concrete_function(*specs)
        return lambda *arrays: traced(*map(tf.constant, arrays))

    @functools.cached_property
    def _jax(self) -> Callable[..., Any]:
        import jax

        jitted = jax.jit(self._with)
        return lambda *arrays: jitted([variable.value for variable in self._weights], *arrays)
