"""The few operations for which TensorFlow has a much faster form, or `keras.ops` has none."""

import math
from collections.abc import Callable

import keras
from keras import ops

from r3cgan_tf.networks import plain
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Tensor, dtype_of

_ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if _ON_TENSORFLOW:
    import tensorflow as tf

EPSILON = 1e-4
_SMALL_SIDE = 4

Gradient = Callable[[Tensor], tuple[Tensor, Tensor]]


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Of a scalar, at `x`. `ops.grad` came only with Keras 3.16."""
    if not _ON_TENSORFLOW:
        import jax

        return jax.grad(function)(x)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        value = function(x)
    return tape.gradient(value, x)


def from_all_replicas(x: Tensor) -> Tensor:
    """Every replica's rows, one after another."""
    context = tf.distribute.get_replica_context() if _ON_TENSORFLOW else None
    return context.all_gather(x, 0) if context and context.num_replicas_in_sync > 1 else x


def batch_norm(x: Tensor, scale: Tensor, offset: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Normalises [n, h, w, c] by its own statistics. Also gives its mean and unbiased variance."""
    context = tf.distribute.get_replica_context() if _ON_TENSORFLOW else None
    replicas = context.num_replicas_in_sync if context else 1
    if _ON_TENSORFLOW and replicas == 1:
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(x, scale, offset, epsilon=EPSILON)
        return y, mean, variance
    wide = ops.cast(x, "float32")
    mean, variance = ops.moments(wide, axes=(0, 1, 2))
    if context:  # over the whole batch, so that replicas compute what one device would
        both = context.all_reduce("MEAN", ops.stack([mean, variance + ops.square(mean)]))
        mean, variance = both[0], ops.relu(both[1] - ops.square(both[0]))
    y = ops.batch_normalization(wide, mean, variance, -1, offset, scale, EPSILON)
    count = replicas * math.prod(x.shape[:-1])
    return ops.cast(y, dtype_of(x)), mean, variance * (count / max(count - 1, 1))


def conv(x: Tensor, kernel: Tensor, stride: int, padding: str) -> Tensor:
    if plain.is_symbolic(x):
        return plain.conv(x, kernel, stride, padding)
    if not _ON_TENSORFLOW:
        return ops.conv(x, kernel, stride, padding, "channels_last")
    if x.shape[0] == 1:  # as `Compiled` does, for those who call a network themselves
        return conv(tf.concat([x, x], 0), kernel, stride, padding)[:1]

    def forward(x: Tensor, kernel: Tensor) -> tuple[Tensor, Gradient]:
        return tf.nn.conv2d(x, kernel, stride, padding.upper()), lambda dy: (
            tf.nn.conv2d_transpose(dy, kernel, x.shape, stride),
            _kernel_gradient(x, dy, kernel.shape[0], stride),
        )

    if padding == "same" and _has_slow_kernel_gradient(x, -(-x.shape[1] // stride)):
        return tf.custom_gradient(forward)(x, kernel)
    return forward(x, kernel)[0]


def up_conv(x: Tensor, kernel: Tensor, side: int) -> Tensor:
    """A transposed convolution of stride 2, to `side`: twice the side of `x`, or one less."""
    kernel = ops.swapaxes(kernel, 2, 3)
    if plain.is_symbolic(x):
        return plain.up_conv(x, kernel)[:, :side, :side]
    if not _ON_TENSORFLOW:
        return ops.conv_transpose(x, kernel, 2, "same", data_format="channels_last")[
            :, :side, :side
        ]
    # With an odd kernel, TensorFlow would centre an odd side differently from the crop above.
    full = side + side % 2 * (kernel.shape[0] % 2)

    def forward(x: Tensor, kernel: Tensor) -> tuple[Tensor, Gradient]:
        shape = (x.shape[0] or tf.shape(x)[0], full, full, kernel.shape[2])
        return tf.nn.conv2d_transpose(x, kernel, shape, 2), lambda dy: (
            tf.nn.conv2d(dy, kernel, 2, "SAME"),
            _kernel_gradient(dy, x, kernel.shape[0], 2),
        )

    slow = _has_slow_kernel_gradient(x, x.shape[1])
    y = tf.custom_gradient(forward)(x, kernel) if slow else forward(x, kernel)[0]
    return y if full == side else y[:, :side, :side]


def _has_slow_kernel_gradient(x: Tensor, side: int) -> bool:
    """oneDNN's bfloat16 kernel gradient works along image rows, and idles on short ones."""
    return side <= _SMALL_SIDE and dtype_of(x) == "bfloat16" and not runtime.has_accelerator()


def _kernel_gradient(x: Tensor, dy: Tensor, size: int, stride: int) -> Tensor:
    """The same sum as a forward convolution, with images and channels in each other's place."""
    margin = max((dy.shape[1] - 1) * stride + size - x.shape[1], 0)
    edges = [margin // 2, margin - margin // 2]
    x, dy = tf.transpose(x, (3, 1, 2, 0)), tf.transpose(dy, (1, 2, 0, 3))
    gradient = tf.nn.conv2d(x, dy, 1, [[0, 0], edges, edges, [0, 0]], dilations=stride)
    return tf.transpose(gradient, (1, 2, 0, 3))
