"""The augmented images that a classifier learns from."""

from r3cgan_tf import augment
from r3cgan_tf.config import Settings
from r3cgan_tf.tensors import Draws, Tensor


def view(x: Tensor, s: Settings, draws: Draws) -> Tensor:
    """The light augmentation that every method's classifier gets."""
    x = augment.move(x, draws, flip=s.flip, shift=s.shift, warp=s.warp)
    return augment.jitter(x, draws, s.jitter)


def strong_view(x: Tensor, s: Settings, draws: Draws) -> Tensor:
    """FixMatch's."""
    return augment.distort(x, draws, flip=s.flip, shift=s.shift, warp=s.warp)
