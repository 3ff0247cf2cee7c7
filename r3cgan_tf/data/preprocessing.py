"""How a picture becomes a run's pixels. A run stores this, and keeps it when defaults change."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from r3cgan_tf.errors import UserError

MIN_SIZE, MAX_SIZE = 8, 128

_PHOTO_SIZE = 64


@dataclass(frozen=True)
class Preprocessing:
    crop: str  # "centre" keeps the centre square; "none" squeezes the whole picture
    deep_bits: int  # of grey that is deeper than 8 bits, so many are taken to be in use
    background: int  # the grey level under what is transparent
    fingerprint: str  # how data is recognised again: "pixels" hashes all that training sees

    def __post_init__(self) -> None:
        levels = 8 <= self.deep_bits <= 16 and 0 <= self.background <= 255
        if not (levels and self.crop in ("centre", "none") and self.fingerprint == "pixels"):
            raise ValueError(f"this release does not know {self}")


USUAL = Preprocessing(crop="none", deep_bits=16, background=255, fingerprint="pixels")


def check_image_size(size: int | None) -> None:
    if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
        raise UserError(f"--image_size must be from {MIN_SIZE} to {MAX_SIZE}, not {size}.")


def default_size(shapes: Sequence[Sequence[int]]) -> int:
    """Small images of one square size keep it. Others get their usual short side, up to 64."""
    sides = {side for shape in shapes for side in shape}
    if len(sides) == 1 and max(sides) <= MAX_SIZE:
        return max(MIN_SIZE, *sides)
    usual = statistics.median_low([min(shape) for shape in shapes] or [_PHOTO_SIZE])
    return max(MIN_SIZE, min(usual, _PHOTO_SIZE))
