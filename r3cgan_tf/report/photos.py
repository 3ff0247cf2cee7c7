"""Real images as a page shows them: from their files, small, and not squeezed."""

import statistics

import numpy as np
from PIL import Image

from r3cgan_tf.data import tones
from r3cgan_tf.data.dataset import Dataset, Split
from r3cgan_tf.report import markup

_SIDE, _AT_ONCE = 320, 64


def addresses(data: Dataset, split: Split, rows: list[int], most: int = _SIDE) -> list[str]:
    """Each image as a `data:` address."""
    if not rows:
        return []
    side = int(min(most, statistics.median(map(max, split.shapes()))))
    shape, found = (side, side, split.images.shape[3]), []
    for some in np.split(np.array(rows), range(_AT_ONCE, len(rows), _AT_ONCE)):
        pictures = split.pictures(some, shape, data.preprocessing)
        for pixels, aspect in zip(pictures, split.aspects(some), strict=True):
            aspect = aspect if data.preprocessing.crop == "none" else 1
            size = max(1, round(side * min(aspect, 1))), max(1, round(side / max(aspect, 1)))
            image = tones.to_image(pixels).resize(size, Image.Resampling.BICUBIC)
            found.append(markup.address(image, "JPEG" if side > 64 else "PNG"))
    return found
