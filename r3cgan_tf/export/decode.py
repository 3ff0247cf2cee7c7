"""`data.images.decode` as TensorFlow operations, for a model that is served without Python."""

import tensorflow as tf

from r3cgan_tf.data.images import MAX_PIXELS
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.tones import SIXTEEN_BITS
from r3cgan_tf.tensors import Tensor

_ORIENTATION_TAG = 0x0112
_XMP_ORIENTATION = b"tiff:Orientation"
_LUMA = (0.299, 0.587, 0.114)


def _number(data: Tensor, at: Tensor, length: int, big_endian: Tensor = True) -> Tensor:
    """The unsigned integers of `length` bytes that start at each of `at`."""
    places = tf.cast(at, tf.int64)[..., None] + tf.range(length, dtype=tf.int64)
    weights = tf.constant([256**i for i in range(length)], tf.int64)
    last = tf.size(data, tf.int64) - 1
    digits = tf.cast(tf.gather(data, tf.clip_by_value(places, 0, last)), tf.int64)
    return tf.reduce_sum(digits * tf.where(big_endian, weights[::-1], weights), axis=-1)


def _after(data: Tensor, word: bytes) -> Tensor:
    """The place that follows each `word` in the data."""
    starts = tf.where(tf.equal(data, word[0]))[:, 0]
    for offset, letter in enumerate(word[1:], 1):
        starts = starts[_number(data, starts + offset, 1) == letter]
    return starts + len(word)


def _orientation(data: Tensor) -> Tensor:
    """EXIF's number from 1 to 8, or else XMP's. TensorFlow's decoders pass over both."""
    in_png = tf.concat([_after(data, b"eXIf" + order) - 2 for order in (b"MM", b"II")], 0)
    starts = tf.concat([_after(data, b"Exif\0\0"), in_png], 0)
    tiff = tf.concat([starts, [0]], 0)[0]
    big_endian = _number(data, tiff, 1) == ord("M")
    directory = tiff + _number(data, tiff + 4, 4, big_endian)
    count = tf.where(tf.size(starts) > 0, _number(data, directory, 2, big_endian), 0)
    entries = directory + 2 + 12 * tf.range(count)
    found = entries[_number(data, entries, 2, big_endian) == _ORIENTATION_TAG]
    in_xmp = [_number(data, _after(data, _XMP_ORIENTATION + end), 1) for end in (b'="', b">")]
    in_xmp = [digits[digits > ord("0")] - ord("0") for digits in in_xmp]
    problem = "image_bytes has EXIF as text, which may turn it. Save it again without that"
    is_clear = (tf.size(_after(data, b"Raw profile type exif")) == 0) | (tf.size(starts) > 0)
    with tf.control_dependencies([tf.debugging.Assert(is_clear, [problem])]):
        return tf.concat([_number(data, found + 8, 2, big_endian), *in_xmp, [1]], 0)[0]


def _upright(image: Tensor, orientation: Tensor) -> Tensor:
    def among(*values: int) -> Tensor:
        return tf.reduce_any(orientation == tf.constant(values, tf.int64))

    image = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    return tf.reverse(image, tf.where([among(3, 4, 7, 8), among(2, 3, 6, 7)])[:, 0])


def _png_rgba(content: Tensor, depth: Tensor, how: Preprocessing) -> Tensor:
    def deep() -> Tensor:
        low, high = how.deep or SIXTEEN_BITS
        levels = tf.cast(tf.io.decode_png(content, 4, tf.uint16), tf.float32)
        scale = [*[256 / (high - low + 1)] * 3, 1 / 256]
        return tf.floor(tf.clip_by_value((levels - [low, low, low, 0]) * scale, 0, 255))

    def shallow() -> Tensor:
        rgba = tf.cast(tf.io.decode_png(content, 4), tf.float32)
        # Where a file of under 8 bits has no alpha, TensorFlow fills in 1, 3 or 15, and not 255.
        filled = tf.reduce_all(rgba[..., 3] == 2 ** tf.cast(depth, tf.float32) - 1)
        return tf.maximum(rgba, tf.where(filled, [0, 0, 0, 255.0], 0.0))

    return tf.cond(depth == 16, deep, shallow)


def _opaque_rgb(content: Tensor, data: Tensor, how: Preprocessing) -> Tensor:
    is_jpeg = tf.io.is_jpeg(content)
    pixels = tf.cond(
        is_jpeg,
        lambda: tf.reduce_prod(tf.io.extract_jpeg_shape(content, output_type=tf.int64)[:2]),
        lambda: tf.reduce_prod(_number(data, [16, 20], 4)),
    )
    is_png = tf.strings.substr(content, 0, 4) == b"\x89PNG"
    problem = f"image_bytes must be a PNG or JPEG file of at most {MAX_PIXELS:,} pixels"
    check = tf.debugging.Assert(
        (is_jpeg | is_png) & (pixels >= 0) & (pixels <= MAX_PIXELS), [problem]
    )

    def png() -> Tensor:
        rgba = _png_rgba(content, _number(data, 24, 1), how)
        rgb = how.background + (rgba[..., :3] - how.background) * (rgba[..., 3:] / 255)
        return tf.cast(tf.round(rgb), tf.uint8)

    with tf.control_dependencies([check]):
        return tf.cond(
            is_jpeg, lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"), png
        )


def decode(content: Tensor, size: int, channels: int, how: Preprocessing) -> Tensor:
    data = tf.io.decode_raw(content + b"\0", tf.uint8)  # so that it is never empty
    image = _upright(_opaque_rgb(content, data, how), _orientation(data))
    if how.crop == "centre":
        height, width = tf.unstack(tf.shape(image)[:2])
        side = tf.minimum(height, width)
        image = tf.slice(image, [(height - side) // 2, (width - side) // 2, 0], [side, side, 3])
    if channels == 1:
        image = tf.reduce_sum(tf.cast(image, tf.float32) * _LUMA, axis=-1, keepdims=True)
    for shape in ((tf.shape(image)[0], size), (size, size)):  # Pillow clips after each axis
        image = tf.clip_by_value(tf.image.resize(image, shape, "bicubic", antialias=True), 0, 255)
    return tf.ensure_shape(tf.saturate_cast(tf.round(image), tf.uint8), (size, size, channels))
