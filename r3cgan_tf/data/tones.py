"""One mapping to 8 opaque bits for a whole data set, under which its pictures keep contrast."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image

from r3cgan_tf.data.preprocessing import Preprocessing, Range

Picture = Image.Image | np.ndarray  # an array is [h, w, 1 to 4], and may be of any depth

SIXTEEN_BITS, UNIT = (0.0, 65535.0), (0.0, 1.0)

_GROUNDS = (255, 0, 128)  # in the order of preference
_VISIBLE = 48  # grey levels between a subject and its ground
_THUMBNAIL = 64
_OUTLIERS = 0.0005  # of a picture's values at each end, such as a sensor's hot pixels
_SAMPLED_PIXELS = 1 << 16
# Ranges that formats and cameras have, each with the share of it that the data must span.
_USUAL_DEEP = [((0.0, 2.0**bits - 1), 0.5) for bits in (8, 10, 12, 14, 16)]
_USUAL_FLOATS = [(UNIT, 0.125), ((-1.0, 1.0), 0.5), ((0.0, 255.0), 0.5)]


class Tones(NamedTuple):
    """What pictures that are not plain 8-bit ones need of the mapping."""

    deep: Range | None = None
    floats: Range | None = None
    contrast: tuple[float, ...] | None = None  # of the faintest subject, on each of the grounds

    def settle(self, how: Preprocessing) -> Preprocessing:
        if how.settled:
            return how
        worst = np.minimum(self.contrast or [_VISIBLE], _VISIBLE)
        return dataclasses.replace(
            how,
            background=_GROUNDS[worst.argmax()],
            deep=self.deep and _range(self.deep, _USUAL_DEEP),
            floats=self.floats and _range(self.floats, _USUAL_FLOATS),
            settled=True,
        )


PLAIN = Tones()


def _range(used: Range, usual: list[tuple[Range, float]]) -> Range:
    low, high = used
    for (first, last), share in usual:
        if first <= low and high <= last:
            return used if 0 < high - low < share * (last - first) else (first, last)
    return low, (high if high > low else low + 1)


def may_differ(found: Tones, how: Preprocessing) -> bool:
    """Whether such pictures come out otherwise than they do before the mapping is settled."""
    ranges = how.deep not in (None, SIXTEEN_BITS) or how.floats not in (None, UNIT)
    return ranges or how.background != _GROUNDS[0] or bool(found.floats and not how.floats)


def joined(several: Iterable[Tones]) -> Tones:
    def spanning(ranges: list[Range]) -> Range | None:
        return (min(r[0] for r in ranges), max(r[1] for r in ranges)) if ranges else None

    deep, floats, contrasts = (
        list(filter(None, each)) for each in zip(PLAIN, *several, strict=True)
    )
    faintest = tuple(map(min, zip(*contrasts, strict=True))) or None
    return Tones(spanning(deep), spanning(floats), faintest)


def has_alpha(pixels: np.ndarray) -> bool:
    return pixels.shape[-1] in (2, 4)


def of(picture: Picture) -> Tones:
    if isinstance(picture, Image.Image):
        return Tones(contrast=_contrast(picture)) if picture.has_transparency_data else PLAIN
    if picture.dtype == np.uint8:
        return of(to_image(picture)) if has_alpha(picture) else PLAIN
    step = max(1, int((picture.shape[0] * picture.shape[1] / _SAMPLED_PIXELS) ** 0.5))
    some = picture[::step, ::step]
    if (used := extremes(some[..., :-1] if has_alpha(some) else some)) is None:
        return PLAIN
    found = Tones(floats=used) if some.dtype.kind == "f" else Tones(deep=used)
    shallow = eight_bits(some, found.settle(Preprocessing(settled=False)))
    return found._replace(contrast=of(shallow).contrast)


def extremes(values: np.ndarray) -> Range | None:
    finite = np.sort(values[np.isfinite(values)], axis=None)
    if not finite.size:
        return None
    cut = min(int(_OUTLIERS * finite.size) + 1, (finite.size - 1) // 2)
    return float(finite[cut]), float(finite[-1 - cut])


def _contrast(image: Image.Image) -> tuple[float, ...] | None:
    small = image.convert("RGBA").resize((_THUMBNAIL,) * 2, Image.Resampling.BOX)
    pixels = np.asarray(small, np.float32).reshape(-1, 4)
    colours, alpha = pixels[:, :3], pixels[:, 3]
    if not 0 < alpha.mean() < 0.98 * 255:  # no subject, or no ground
        return None
    gaps = (np.abs(colours - ground).max(axis=1) for ground in _GROUNDS)
    return tuple(float(np.average(gap, weights=alpha)) for gap in gaps)


def eight_bits(pixels: np.ndarray, how: Preprocessing) -> np.ndarray:
    """Of one picture or of many. A pixel with no value, NaN, is black."""
    if pixels.dtype == np.uint8:
        return pixels
    is_float = pixels.dtype.kind == "f"
    values = pixels.astype(np.promote_types(pixels.dtype, np.float32))

    def mapped(part: np.ndarray, low: float, high: float) -> np.ndarray:
        if is_float:
            return np.nan_to_num(np.rint((part - low) * (255 / (high - low))))
        return np.asarray((part - low) * (256 / (high - low + 1)))

    whole, own = (UNIT, how.floats) if is_float else (SIXTEEN_BITS, how.deep)
    result = mapped(values, *own or whole)
    if has_alpha(pixels):
        result[..., -1] = mapped(values[..., -1], *whole)
    return result.clip(0, 255).astype(np.uint8)


def to_image(pixels: np.ndarray) -> Image.Image:
    """uint8 [h, w, c] as a Pillow image."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
