"""What the backend-neutral code shares: tensors, and random numbers without state."""

import math
from typing import Any

import keras
from keras import ops

type Tensor = Any  # of whichever backend Keras runs on

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_SEEDS_PER_REPLICA = 1 << 14
_NEWTON_SCHULZ_STEPS = 3


class Draws(keras.random.SeedGenerator):
    """A `seed=` for `keras.random` that depends on (run seed, step, replica) and nothing else.

    A resumed run so needs no saved random state, and replicas draw different numbers.
    """

    def __init__(self, seed: int, step: Tensor, replica: Tensor = 0) -> None:
        # No super().__init__(): it would make a variable, which a traced step must not.
        offset = seed * 0x9E3779B1 % (1 << 30)
        stream = offset + _SEEDS_PER_REPLICA * ops.cast(replica, "int32")
        self._origin = ops.stack([stream, ops.cast(step, "int32")])
        self._count = 0

    def next(self, ordered: bool = True) -> Tensor:
        self._count += 1
        seed = self._origin + ops.convert_to_tensor([self._count, 0], "int32")
        return ops.cast(seed, "uint32") if keras.backend.backend() == "jax" else seed


def fresh_state(seed: keras.random.SeedGenerator) -> Tensor:
    """A state for another `SeedGenerator`."""
    return keras.random.randint((2,), 0, 1 << 30, seed=seed)


def to_unit(images: Tensor, dtype: str = "float32") -> Tensor:
    """uint8 pixels to the networks' range, [-1, 1]."""
    return ops.cast(ops.cast(images, "float32") * (1 / 127.5) - 1, dtype)


def to_pixels(images: Tensor) -> Tensor:
    return ops.cast(ops.round(ops.clip((ops.cast(images, "float32") + 1) * 127.5, 0, 255)), "uint8")


def flat(x: Tensor) -> Tensor:
    """A float32 row for each image or map."""
    return ops.cast(ops.reshape(x, (-1, math.prod(x.shape[1:]))), "float32")


def dtype_of(x: Tensor) -> str:
    return str(keras.backend.standardize_dtype(x.dtype))


def orthogonalised(matrix: Tensor, dtype: str) -> Tensor:
    """`matrix` with its larger singular values moved near 1, by Newton-Schulz iteration.

    The coefficients are Muon's (Jordan et al., 2024).
    """
    x = ops.cast(matrix * ops.rsqrt(ops.sum(ops.square(matrix)) + 1e-20), dtype)
    tall = x.shape[0] > x.shape[1]
    identity = ops.eye(min(x.shape), dtype=dtype)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = ops.matmul(ops.transpose(x), x) if tall else ops.matmul(x, ops.transpose(x))
        factor = 3.4445 * identity + ops.matmul(gram, 2.0315 * gram - 4.775 * identity)
        x = ops.matmul(x, factor) if tall else ops.matmul(factor, x)
    return ops.cast(x, "float32")
