"""How a picture becomes a run's pixels. A run stores this, and keeps it when defaults change."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from r3cgan_tf.errors import UserError

MIN_SIZE, MAX_SIZE = 8, 256

_PHOTO_SIZE, _LARGEST_KEPT = 64, 128

Range = tuple[float, float]  # the levels that become black and white


@dataclass(frozen=True)
class Preprocessing:
    crop: str = "none"  # "centre" keeps the centre square; "none" squeezes the whole picture
    background: int = 255  # the grey level under what is transparent
    deep: Range | None = None  # of integers over 8 bits, if training had any
    floats: Range | None = None
    settled: bool = True  # if not, the training images are yet to decide the three above
    twins_leave: str = "training"  # or "test": the split that loses an image which is in both
    fingerprint: str = "pixels"  # how data is recognised again: a hash of all that training sees

    def __post_init__(self) -> None:
        known = self.crop in ("centre", "none") and self.twins_leave in ("training", "test")
        if not (known and 0 <= self.background <= 255 and self.fingerprint == "pixels"):
            raise ValueError(f"this release does not know {self}")

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in stored.items()}
        return cls(**values)


USUAL = Preprocessing(settled=False)


def check_image_size(size: int | None) -> None:
    if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
        raise UserError(f"--image_size must be from {MIN_SIZE} to {MAX_SIZE}, not {size}.")


def default_size(shapes: Sequence[Sequence[int]]) -> int:
    """Small images of one square size keep it. Others get their usual short side, up to 64."""
    sides = {side for shape in shapes for side in shape}
    if len(sides) == 1 and max(sides) <= _LARGEST_KEPT:
        return max(MIN_SIZE, *sides)
    usual = statistics.median_low([min(shape) for shape in shapes] or [_PHOTO_SIZE])
    return max(MIN_SIZE, min(usual, _PHOTO_SIZE))
