import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from r3cgan_tf.data import images
from r3cgan_tf.data.preprocessing import default_size


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(content, size=8, channels=3):
    return images.decode(content, size, channels).astype(int)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "seen"),
    [
        ("1", 1, "PNG", (255, 255, 255)),
        ("L", 90, "PPM", (90, 90, 90)),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
        ("RGB", (200, 100, 50), "BMP", (200, 100, 50)),
        ("RGB", (200, 100, 50), "GIF", (200, 100, 50)),
        ("RGB", (200, 100, 50), "WEBP", (200, 100, 50)),
        ("RGB", (200, 100, 50), "HEIF", (200, 100, 50)),
        ("RGB", (200, 100, 50), "JPEG2000", (200, 100, 50)),
        ("RGBA", (200, 100, 50, 0), "PNG", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "JPEG", (0, 255, 255)),
        ("I;16", 0x4000, "PNG", (64, 64, 64)),
        ("I;16", 0x4000, "TIFF", (64, 64, 64)),
        ("I;16", 0x4000, "PPM", (64, 64, 64)),
        ("F", 0.25, "TIFF", (64, 64, 64)),
    ],
)
def test_each_kind_of_file_looks_as_in_a_viewer(mode, colour, kind, seen):
    assert np.abs(pixels(encoded(Image.new(mode, (20, 12), colour), kind)) - seen).max() <= 3


def test_a_transparent_palette_entry_is_white():
    assert (pixels(encoded(Image.new("P", (8, 8), 0), transparency=0)) == 255).all()


def turned(upright, orientation, kind):
    """The file that a camera would write for `upright`."""
    t = Image.Transpose
    undo = [None, t.FLIP_LEFT_RIGHT, t.ROTATE_180, t.FLIP_TOP_BOTTOM, t.TRANSPOSE, t.ROTATE_90]
    method = [*undo, t.TRANSVERSE, t.ROTATE_270][orientation - 1]
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = upright if method is None else upright.transpose(method)
    return encoded(stored, kind, exif=exif.tobytes(), quality=100, subsampling=0)


def photo(width=60, height=40):
    coarse = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_photos_are_upright(orientation, kind):
    assert np.abs(pixels(turned(photo(), orientation, kind)) - pixels(encoded(photo()))).max() <= 3


def test_the_whole_picture_is_kept_and_antialiased():
    array = np.zeros((64, 128), np.uint8)
    array[:, :32:2] = 200
    found = pixels(encoded(Image.fromarray(array)), 16, channels=1)
    assert np.abs(found[:, :3] - 100).max() <= 8 and not found[:, 6:].any()


def test_a_large_jpeg_gives_what_the_same_png_does():
    large = photo(1500, 1000)
    assert np.abs(pixels(encoded(large, "JPEG"), 16) - pixels(encoded(large), 16)).max() <= 6


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "not an image"),
        (encoded(photo(), "JPEG")[:-200], "cut short"),
        (encoded(photo())[:-200], "cut short"),
        (b"P5 9500 9500 255 ", "limit"),
        (b"P5 90000 90000 255 ", "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_says_why(content, reason):
    with pytest.raises(images.UnreadableImage, match=reason):
        images.decode(content, 8, 3)


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "TIFF"]), st.integers(0, 400), st.integers(0, 255)
)
def test_damage_gives_pixels_or_a_reason(kind, place, byte):
    content = bytearray(encoded(photo(), kind))
    content[place] = byte
    try:
        assert images.decode(bytes(content), 8, 3).shape == (8, 8, 3)
    except images.UnreadableImage as error:
        assert str(error)


@pytest.mark.parametrize(
    ("shapes", "size"),
    [
        ([(28, 28)] * 3, 28),
        ([(128, 128)], 128),
        ([(4000, 3000)], 64),
        ([(92, 112)], 64),
        ([(28, 28), (48, 60), (128, 128)], 48),
        ([(5, 5)], 8),
    ],
)
def test_default_size(shapes, size):
    assert default_size(shapes) == size
