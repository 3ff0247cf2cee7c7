"""Batched augmentation, in the graph. Images are [n, side, side, c] in [-1, 1]."""

import keras
import numpy as np
from keras import ops
from scipy.special import betaincinv

from r3cgan_tf.tensors import Draws, Tensor, dtype_of

# Warping roughens fine texture, so most images are left as they are.
_WARPED_SHARE = 0.2
_QUANTILES = 1024


def cutmix(a: Tensor, b: Tensor, gamma: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Eq. 3-4: pastes a square of `b` into each of `a`, leaving about `gamma` of it.

    The square lies inside the image. Returns the mixes and the true share of `a` in each.
    """
    count, size = a.shape[:2]
    side = ops.round(size * ops.sqrt(1 - gamma))[:, None]
    corner = ops.floor(keras.random.uniform((2, count, 1), seed=draws) * (size - side + 1))
    offset = ops.arange(size, dtype="float32") - corner
    inside = ops.logical_and(offset >= 0, offset < side)
    # Channels are folded into the columns: broadcasting over a last axis of 1 or 3 is slow.
    columns = ops.repeat(inside[1], a.shape[-1], axis=1)
    box = ops.reshape(ops.logical_and(inside[0][:, :, None], columns[:, None, :]), a.shape)
    return ops.where(box, b, a), 1 - ops.square(side[:, 0] / size)


def mixup(a: Tensor, b: Tensor, gamma: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Blends whole images. Returns what `cutmix` does."""
    return blend(a, b, gamma), gamma


def mix(
    kind: str, a: Tensor, b: Tensor, alpha: float, draws: Draws, *, mostly_a: bool = False
) -> tuple[Tensor, Tensor]:
    """`cutmix` or `mixup`, with a gamma from Beta(alpha, alpha) for each image."""
    # By its quantiles, because XLA cannot compile TensorFlow's own Beta sampler.
    quantiles = betaincinv(alpha, alpha, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    picks = keras.random.randint((a.shape[0],), 0, _QUANTILES, seed=draws)
    gamma = ops.take(ops.array(quantiles, "float32"), picks)
    gamma = ops.maximum(gamma, 1 - gamma) if mostly_a else gamma
    return {"cutmix": cutmix, "mixup": mixup}[kind](a, b, gamma, draws)


def blend(a: Tensor, b: Tensor, share: Tensor) -> Tensor:
    """Eq. 5: `share` of each row of `a`, and the rest from `b`."""
    share = ops.reshape(ops.cast(share, dtype_of(a)), (-1,) + (1,) * (len(a.shape) - 1))
    return b + share * (a - b)


def partners(x: Tensor) -> Tensor:
    """The row that each row is mixed with. Batches are shuffled, so a neighbour is a random one."""
    return ops.roll(x, 1, axis=0)


def move(
    x: Tensor,
    draws: Draws,
    *,
    flip: bool,
    shift: float,
    warp: float = 0.0,
    warped: float = _WARPED_SHARE,
) -> Tensor:
    """A random affine map for each image, with edge pixels repeated. Gradients pass through it.

    `shift` is the longest move as a share of the side; `warp` bounds each entry of the random
    matrix that turns, shears and stretches the share of images that is `warped`.
    """
    count, size, _, channels = x.shape
    centre = (size - 1) / 2
    bound = ops.where(keras.random.uniform((count, 1, 1), seed=draws) < warped, warp, 0.0)
    matrix = ops.eye(2) + bound * keras.random.uniform((count, 2, 2), -1, 1, seed=draws)
    if flip:
        sign = ops.where(keras.random.uniform((count,), seed=draws) < 0.5, -1.0, 1.0)
        matrix = matrix * ops.stack([ops.ones_like(sign), sign], axis=1)[:, :, None]
    reach = shift * size + 0.5 if shift else 0.0
    offset = centre + keras.random.uniform((count, 2, 1), -reach, reach, seed=draws)
    grid = np.concatenate([np.indices((size, size)).reshape(2, -1) - centre, np.ones((1, size**2))])
    maps = ops.concatenate([matrix, offset + 0.5], axis=2)  # the half makes truncation round
    source = ops.matmul(
        ops.reshape(ops.transpose(maps, (1, 0, 2)), (-1, 3)), grid.astype("float32")
    )
    rows, columns = ops.split(ops.cast(ops.clip(source, 0, size - 1), "int32"), 2)
    index = rows * size + columns + (np.arange(count, dtype="int32") * size**2)[:, None]
    return ops.reshape(
        ops.take(ops.reshape(x, (-1, channels)), ops.reshape(index, (-1,)), axis=0), x.shape
    )


def slide(batches: list[Tensor], draws: Draws, shift: float) -> list[Tensor]:
    """Moves all images alike, over grey. Gradients pass through it."""
    reach = round(shift * batches[0].shape[1])
    top, left = ops.unstack(keras.random.randint((2,), 0, 2 * reach + 1, seed=draws))
    margins = [(0, 0), (reach, reach), (reach, reach), (0, 0)]
    return [ops.slice(ops.pad(x, margins), [0, top, left, 0], x.shape) for x in batches]


def distort(x: Tensor, draws: Draws, *, flip: bool, shift: float, warp: float) -> Tensor:
    """A strong view: RandAugment's kinds of change, each on some of the images, then Cutout."""

    def amount(share: float, low: float, high: float) -> Tensor:
        chance, value = ops.unstack(keras.random.uniform((2, x.shape[0]), seed=draws))
        return ops.where(chance < share, low + (high - low) * value, 0.0)

    x = move(x, draws, flip=flip, shift=2 * shift, warp=1.5 * warp, warped=0.6)
    x = blend(ops.mean(x, axis=-1, keepdims=True), x, amount(0.3, -0.5, 1))  # saturation
    neighbours = sum(ops.roll(x, step, axis) for step in (-1, 1) for axis in (1, 2)) / 4
    x = blend(neighbours, x, amount(0.3, -1, 1))  # sharpness
    x = blend(-ops.abs(x), x, amount(0.15, 0, 0.7))  # solarisation
    x = jitter(x, draws, 0.4)
    return cutmix(x, ops.zeros_like(x), 1 - ops.square(amount(1, 0, 0.5)), draws)[0]


def noisy(x: Tensor, draws: Draws, deviation: float) -> Tensor:
    if not deviation:
        return x
    return x + ops.cast(keras.random.normal(x.shape, 0, deviation, seed=draws), dtype_of(x))


def jitter(x: Tensor, draws: Draws, strength: float) -> Tensor:
    """A random contrast and brightness for each image."""
    if not strength:
        return x
    noise = keras.random.uniform((2, x.shape[0], 1), -strength, strength, seed=draws)
    gain, bias = ops.unstack(ops.cast(noise, dtype_of(x)))
    flat = ops.reshape(x, (x.shape[0], -1))
    return ops.reshape(ops.clip(flat * (1 + gain) + bias, -1, 1), x.shape)
