"""`data.images.decode` as TensorFlow operations, for a model that is served without Python."""

import tensorflow as tf

from r3cgan_tf.data.images import MAX_PIXELS
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.tensors import Tensor

_HEADER_BYTES = 1 << 17
_ORIENTATION_TAG = 0x0112
_DEEP_GREY = 0x1000  # a PNG header's bit depth and colour type
_LUMA = (0.299, 0.587, 0.114)


def _number(data: Tensor, at: Tensor, length: int, big_endian: Tensor = True) -> Tensor:
    """The unsigned integers of `length` bytes that start at each of `at`."""
    places = tf.clip_by_value(
        at[..., None] + tf.range(length, dtype=tf.int64), 0, _HEADER_BYTES - 1
    )
    weights = tf.constant([256**i for i in range(length)], tf.int64)
    digits = tf.cast(tf.gather(data, places), tf.int64)
    return tf.reduce_sum(digits * tf.where(big_endian, weights[::-1], weights), axis=-1)


def _orientation(data: Tensor) -> Tensor:
    """EXIF's number from 1 to 8, which TensorFlow's decoders pass over."""
    starts = tf.where(tf.equal(data, ord("E")) | tf.equal(data, ord("e")))[:, 0]
    words = _number(data, starts, 4)
    in_jpeg, in_png = (starts[words == int.from_bytes(word)] for word in (b"Exif", b"eXIf"))
    tiff = tf.concat([in_jpeg + 6, in_png + 4, [_HEADER_BYTES]], 0)[0]
    big_endian = _number(data, tiff, 1) == ord("M")
    directory = tiff + _number(data, tiff + 4, 4, big_endian)
    entries = directory + 2 + 12 * tf.range(_number(data, directory, 2, big_endian))
    found = entries[_number(data, entries, 2, big_endian) == _ORIENTATION_TAG]
    return tf.concat([_number(data, found + 8, 2, big_endian), [1]], 0)[0]


def _upright(image: Tensor, orientation: Tensor) -> Tensor:
    def among(*values: int) -> Tensor:
        return tf.reduce_any(orientation == tf.constant(values, tf.int64))

    image = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    return tf.reverse(image, tf.where([among(3, 4, 7, 8), among(2, 3, 6, 7)])[:, 0])


def _deep(content: Tensor, bits: int) -> Tensor:
    levels = tf.cast(tf.io.decode_png(content, 4, tf.uint16), tf.float32)
    return tf.minimum(levels // [*[2.0 ** (bits - 8)] * 3, 256.0], 255)


def _opaque_rgb(content: Tensor, header: Tensor, how: Preprocessing) -> Tensor:
    is_jpeg = tf.io.is_jpeg(content)
    pixels = tf.cond(
        is_jpeg,
        lambda: tf.reduce_prod(tf.io.extract_jpeg_shape(content, output_type=tf.int64)[:2]),
        lambda: tf.reduce_prod(_number(header, tf.constant([16, 20], tf.int64), 4)),
    )
    is_png = tf.strings.substr(content, 0, 4) == b"\x89PNG"
    problem = f"image_bytes must be a PNG or JPEG file of at most {MAX_PIXELS:,} pixels"
    check = tf.debugging.Assert(
        (is_jpeg | is_png) & (pixels >= 0) & (pixels <= MAX_PIXELS), [problem]
    )

    def png() -> Tensor:
        rgba = tf.cast(tf.io.decode_png(content, 4), tf.float32)
        if how.deep_bits < 16:
            deep_grey = _number(header, tf.constant(24, tf.int64), 2) == _DEEP_GREY
            rgba = tf.cond(deep_grey, lambda: _deep(content, how.deep_bits), lambda: rgba)
        rgb = how.background + (rgba[..., :3] - how.background) * (rgba[..., 3:] / 255)
        return tf.cast(tf.round(rgb), tf.uint8)

    with tf.control_dependencies([check]):
        return tf.cond(
            is_jpeg, lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"), png
        )


def decode(content: Tensor, size: int, channels: int, how: Preprocessing) -> Tensor:
    header = tf.io.decode_raw(content[None], tf.uint8, fixed_length=_HEADER_BYTES)[0]
    image = _upright(_opaque_rgb(content, header, how), _orientation(header))
    if how.crop == "centre":
        height, width = tf.unstack(tf.shape(image)[:2])
        side = tf.minimum(height, width)
        image = tf.slice(image, [(height - side) // 2, (width - side) // 2, 0], [side, side, 3])
    if channels == 1:
        image = tf.reduce_sum(tf.cast(image, tf.float32) * _LUMA, axis=-1, keepdims=True)
    for shape in ((tf.shape(image)[0], size), (size, size)):  # Pillow clips after each axis
        image = tf.clip_by_value(tf.image.resize(image, shape, "bicubic", antialias=True), 0, 255)
    return tf.ensure_shape(tf.saturate_cast(tf.round(image), tf.uint8), (size, size, channels))
