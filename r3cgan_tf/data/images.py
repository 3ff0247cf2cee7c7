"""From an image file to pixels: the one path that training and prediction share."""

import contextlib
import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from r3cgan_tf.data.preprocessing import USUAL, Preprocessing

MAX_PIXELS = 80_000_000

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
# Decoding a JPEG at a fraction of its size is much faster. This margin keeps it antialiased.
_DRAFT_MARGIN = 4


class UnreadableImage(Exception):
    """Says why, in words for the user."""


def open_image(content: bytes) -> Image.Image:
    """Reads the header only."""
    if not content:
        raise UnreadableImage("empty file")
    too_large = UnreadableImage(f"over the limit of {MAX_PIXELS:,} pixels")
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except Exception:  # Pillow's parsers raise many kinds
        raise UnreadableImage(f"not an image in a known format ({', '.join(_FORMATS)})") from None
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    return image


def decode(content: bytes, size: int, channels: int, how: Preprocessing = USUAL) -> bytes:
    """The raw pixels [size, size, channels] of an image file, upright and opaque."""
    image = open_image(content)
    try:
        image.draft(None, (_DRAFT_MARGIN * size, _DRAFT_MARGIN * size))
        image.load()
        if image.info or image.format == "TIFF":  # most small files have no metadata to parse
            _turn_upright(image)
        return fit(image, size, channels, how).tobytes()
    except Exception as error:
        raise UnreadableImage(f"damaged or cut short: {error}") from None


def _turn_upright(image: Image.Image) -> None:
    # The pixels are turned before the metadata is rewritten, which is what fails on odd files.
    with contextlib.suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)


def fit(image: Image.Image, size: int, channels: int, how: Preprocessing = USUAL) -> Image.Image:
    """A square, resized with antialiasing, as 8-bit grey or RGB."""
    if how.crop == "centre" and image.width != image.height:
        side = min(image.size)
        left, top = (image.width - side) // 2, (image.height - side) // 2
        image = image.crop((left, top, left + side, top + side))
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image, how)
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (how.background,) * 3)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    return (
        image
        if image.size == (size, size)
        else image.resize((size, size), Image.Resampling.BICUBIC)
    )


def _to_eight_bits(image: Image.Image, how: Preprocessing) -> Image.Image:
    """Pillow's own conversion clips deep grey to white."""
    values = np.asarray(image)
    if image.mode == "F":
        if not 0 <= values.min() <= values.max() <= 1:
            raise ValueError("floating-point pixels outside 0 to 1")
        return Image.fromarray(np.rint(values * 255).astype(np.uint8))
    grey = (values.clip(0, (1 << how.deep_bits) - 1) >> (how.deep_bits - 8)).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = how.background
    return Image.fromarray(grey)


def to_image(pixels: np.ndarray) -> Image.Image:
    """[h, w, c] as a Pillow image."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


# Damaged metadata and large images are dealt with above, and Pillow would also warn of them.
warnings.filterwarnings("ignore", module=r"PIL\.")
