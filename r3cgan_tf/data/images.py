"""From an image file to pixels: the one path that training and prediction share."""

import contextlib
import io
import logging
import re
import struct
import warnings
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps

from r3cgan_tf.data import tones
from r3cgan_tf.data.preprocessing import USUAL, Preprocessing
from r3cgan_tf.data.tones import Picture

MAX_PIXELS = 80_000_000

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "HEIF", "JPEG2000")
_PNG_HEADER = struct.Struct(">16sIIBB")  # its start, width, height, bit depth and colour type
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_TURNS = (b"eXIf", b"tiff:Orientation", b"type exif")
_TIFF_START = re.compile(rb"II[*+]\0|MM\0[*+]")
# Decoding a JPEG at a fraction of its size is much faster. A margin keeps it antialiased.
_DRAFT_MARGIN, _LEAST_MARGIN, _DRAFT_SIDE = 4, 2, 512


class UnreadableImage(Exception):
    """Says why, in words for the user."""


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except Image.DecompressionBombError:
        _check_size(MAX_PIXELS, 2)
    except Image.UnidentifiedImageError:
        raise UnreadableImage(f"not an image in a known format ({', '.join(_FORMATS)})") from None
    except Exception as error:  # the parsers raise many kinds
        raise UnreadableImage(f"damaged or cut short: {error}") from None


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"over the limit of {MAX_PIXELS:,} pixels")


def open_image(content: bytes) -> Image.Image:
    """Reads the header only."""
    if not content:
        raise UnreadableImage("empty file")
    with _explained():
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    _check_size(*image.size)
    return image


def size_of(content: bytes) -> tuple[int, int]:
    with _explained():
        page = _deep_tiff(content)
    return open_image(content).size if page is None else (page.imagewidth, page.imagelength)


def load(content: bytes, size: int) -> Picture:
    """Upright, at its own depth, and large enough to be resized to `size`."""
    with _explained():
        if (pixels := _png(content)) is not None:
            return pixels
        if (page := _deep_tiff(content)) is not None:
            return _tiff_pixels(page)
        image = open_image(content)
        image.draft(None, (max(min(_DRAFT_MARGIN * size, _DRAFT_SIDE), _LEAST_MARGIN * size),) * 2)
        image.load()
    if image.info or image.format == "TIFF":  # most small files have no metadata to parse
        # The pixels are turned before the metadata is rewritten, which is what fails on odd files.
        with contextlib.suppress(Exception):
            ImageOps.exif_transpose(image, in_place=True)
    return as_picture(image)


def as_picture(image: Image.Image) -> Picture:
    """Pillow's own conversions clip deep grey to white."""
    return np.atleast_3d(np.asarray(image)) if image.mode.startswith(("I", "F")) else image


def _png(content: bytes) -> np.ndarray | None:
    """Pillow keeps only 8 of a colour's 16 bits, and is slower on small files."""
    if not content.startswith(_PNG_START):
        return None
    _, width, height, depth, _ = _PNG_HEADER.unpack_from(content)
    _check_size(width, height)
    turned = any(mark in content for mark in _PNG_TURNS)
    if depth < 16 and turned:
        return None
    try:
        pixels = np.atleast_3d(imagecodecs.png_decode(content))
    except imagecodecs.PngError:  # Pillow forgives more, such as a wrong checksum
        return None
    if not turned:
        return pixels
    return _upright(pixels, open_image(content).getexif().get(ExifTags.Base.Orientation, 1))


def _deep_tiff(content: bytes) -> Any:
    """Its first page, if that is grey or RGB of over 8 bits: Pillow reads only some of those."""
    if not _TIFF_START.match(content):
        return None
    import tifffile

    page = tifffile.TiffFile(io.BytesIO(content)).pages.first
    is_deep = np.min(page.bitspersample) > 8 and page.photometric <= tifffile.PHOTOMETRIC.RGB
    return page if is_deep else None


def _tiff_pixels(page: Any) -> np.ndarray:
    _check_size(page.imagewidth, page.imagelength)
    _check_size(page.tilewidth, page.tilelength)
    if page.samplesperpixel > 4 or page.imagedepth > 1 or page.dtype.kind not in "iuf":
        raise UnreadableImage("neither a grey nor a colour picture")
    pixels = page.asarray(maxworkers=1)
    pixels = np.atleast_3d(np.moveaxis(pixels, 0, -1) if page.axes[0] == "S" else pixels)
    if tones.has_alpha(pixels) and not any(page.extrasamples):  # a band, such as infrared
        pixels = pixels[..., :-1]
    if page.photometric.name == "MINISWHITE" and pixels.dtype.kind == "u":
        pixels = (1 << page.bitspersample) - 1 - pixels
    return _upright(pixels, page.tags.valueof(ExifTags.Base.Orientation, 1))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    flipped = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return np.flip(pixels, tuple(np.flatnonzero(flipped).tolist()))


def fit(picture: Picture, size: int, channels: int, how: Preprocessing = USUAL) -> np.ndarray:
    """uint8 [size, size, channels]: opaque, and resized with antialiasing."""
    if isinstance(picture, np.ndarray):
        _check_floats(picture, how)
        if (picture := tones.eight_bits(picture, how)).shape == (size, size, channels):
            return picture
        if picture.shape == (size, size, 1):
            return picture.repeat(channels, axis=2)
    image = tones.to_image(picture) if isinstance(picture, np.ndarray) else picture
    if how.crop == "centre" and image.width != image.height:
        side = min(image.size)
        left, top = (image.width - side) // 2, (image.height - side) // 2
        image = image.crop((left, top, left + side, top + side))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (how.background,) * 3)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if image.size != (size, size):
        image = image.resize((size, size), Image.Resampling.BICUBIC)
    return np.frombuffer(image.tobytes(), np.uint8).reshape(size, size, channels)


def _check_floats(pixels: np.ndarray, how: Preprocessing) -> None:
    unforeseen = pixels.dtype.kind == "f" and how.settled and not how.floats
    if unforeseen and ((pixels < 0) | (pixels > 1)).any():
        raise UnreadableImage("floating-point pixels outside 0 to 1, unlike any training image")


def decode(content: bytes, size: int, channels: int, how: Preprocessing = USUAL) -> np.ndarray:
    return fit(load(content, size), size, channels, how)


pillow_heif.register_heif_opener(thumbnails=False)
# Damaged metadata and large images are dealt with above, and the libraries would also warn of them.
warnings.filterwarnings("ignore", module=r"PIL\.")
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
