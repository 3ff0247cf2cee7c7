"""Uses a method's served networks on NumPy arrays, in float32 and in bounded pieces."""

from collections.abc import Iterator

import numpy as np
from keras import ops

from r3cgan_tf.data.dataset import Split
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods.contract import Method, Served
from r3cgan_tf.tensors import Tensor, to_pixels, to_unit

_PIXELS_AT_ONCE = 256 * 32 * 32


def classify(method: Method, images: Tensor) -> Tensor:
    """uint8 images to class probabilities. With --flip, the mirror image has an equal say."""
    x = to_unit(images)
    views = [x, ops.flip(x, axis=2)] if method.settings.flip else [x]
    return ops.softmax(sum(method.classifier(view).logits for view in views) / len(views))


def check_generator(method: Method, *, by_class: bool = False) -> Served:
    name = f"--method={method.settings.method}"
    if method.generator is None:
        raise UserError(f"{name} trains no generator, so cannot sample.")
    if by_class and not method.by_class:
        raise UserError(f"{name} cannot generate by class: its generator takes no label.")
    return method.generator


def generate(method: Method, labels: Tensor, z: Tensor) -> Tensor:
    """Noise, with class numbers or with rows of class weights, to uint8 images.

    A generator that is not `by_class` does not read the labels.
    """
    generator = check_generator(method)
    if not method.by_class:
        return to_pixels(generator(z, z[:, :0]))
    y = ops.one_hot(labels, method.task.classes) if len(labels.shape) == 1 else labels
    return to_pixels(generator(z, y))


def pieces(method: Method, count: int) -> Iterator[slice]:
    rows = min(1024, _PIXELS_AT_ONCE // method.task.size**2)
    return (slice(start, min(start + rows, count)) for start in range(0, count, rows))


def probabilities(method: Method, images: np.ndarray) -> np.ndarray:
    result = np.empty((len(images), method.task.classes), np.float32)
    for rows in pieces(method, len(images)):
        result[rows] = classify(method, np.asarray(images[rows]))
    return result


def images(method: Method, labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    result = np.empty((len(labels), *method.task.shape), np.uint8)
    for rows in pieces(method, len(labels)):
        result[rows] = generate(method, labels[rows], z[rows])
    return result


def predicted(method: Method, images: np.ndarray) -> np.ndarray:
    best = [probabilities(method, images[rows]).argmax(1) for rows in pieces(method, len(images))]
    return np.concatenate(best)


def error_percent(method: Method, split: Split, at_most: int | None = None) -> float:
    stride = -(-len(split.labels) // at_most) if at_most else 1
    return 100 * float(np.mean(predicted(method, split.images[::stride]) != split.labels[::stride]))
