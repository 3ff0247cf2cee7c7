"""Samples laid out to be looked at. Tiles are uint8 arrays [row, column, side, side, channels]."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy.special import ndtr, ndtri

from r3cgan_tf.data.images import to_image
from r3cgan_tf.inference import served as inference
from r3cgan_tf.methods.contract import Method

COLUMNS = 10

_MARGIN = 3
_TILE = 48  # smaller images are enlarged to about this
_LOOP_FRAMES, _FRAMES_BETWEEN_CLASSES = 60, 15


def truncated(z: np.ndarray, limit: float) -> np.ndarray:
    """Normal noise, moved to the same quantile of a normal cut off at `limit`. 0 is no limit."""
    if not limit:
        return z
    tail = ndtr(-limit)
    return np.asarray(ndtri(tail + ndtr(z.astype(float)) * (1 - 2 * tail)), np.float32)


def noise(rng: np.random.Generator, count: int, method: Method) -> np.ndarray:
    return rng.standard_normal((count, method.settings.latent), np.float32)


def shown(method: Method, at_most: int | None) -> tuple[Sequence[int], Sequence[str]]:
    """The class and the title of each row of a picture. Samples of no class fill a square."""
    if not method.by_class:
        return [0] * COLUMNS, [""] * COLUMNS
    return range(method.task.classes)[:at_most], method.task.names[:at_most]


def grid_noise(rng: np.random.Generator, rows: int, columns: int, method: Method) -> np.ndarray:
    """A z for each column. Where labels cannot make the rows differ, one for each tile."""
    rows = 1 if method.by_class else rows
    return noise(rng, rows * columns, method).reshape(rows, columns, -1)


def _tiles(method: Method, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Label weights and noise, each broadcast to [row, column, ...]."""
    places = np.broadcast_shapes(y.shape[:2], z.shape[:2])
    y, z = (np.broadcast_to(a, (*places, a.shape[-1])).reshape(-1, a.shape[-1]) for a in (y, z))
    made = inference.images(method, y.astype(np.float32), z.astype(np.float32))
    return made.reshape(*places, *method.task.shape)


def _one_hot(method: Method, classes: Sequence[int]) -> np.ndarray:
    return np.eye(method.task.classes, dtype=np.float32)[list(classes)]


def class_grid(method: Method, classes: Sequence[int], z: np.ndarray) -> np.ndarray:
    """A row for each class, from z as `grid_noise` lays it out."""
    return _tiles(method, _one_hot(method, classes)[:, None], z)


def turned(a: np.ndarray, b: np.ndarray, quarters: float) -> np.ndarray:
    """Noise from `a` at 0 to `b` at 1, along a circle: on a straight line it would shrink."""
    return np.asarray(np.cos(quarters * np.pi / 2) * a + np.sin(quarters * np.pi / 2) * b)


def between_classes(method: Method, classes: Sequence[int], z: np.ndarray) -> np.ndarray:
    """Each row keeps its z, and goes from its class to the next one."""
    y, share = _one_hot(method, classes)[:, None], np.linspace(0, 1, COLUMNS)[:, None]
    return _tiles(method, y + share * (np.roll(y, -1, axis=0) - y), z[:, None])


def z_frames(
    method: Method, classes: Sequence[int], a: np.ndarray, b: np.ndarray, limit: float
) -> Iterator[np.ndarray]:
    """The class grid, with each column's z on a closed loop through `a` and `b`."""
    for quarters in np.linspace(0, 4, _LOOP_FRAMES, endpoint=False):
        yield class_grid(method, classes, truncated(turned(a, b, quarters), limit))


def class_frames(method: Method, classes: Sequence[int], z: np.ndarray) -> Iterator[np.ndarray]:
    """One row of fixed z, whose label goes through the classes and back to the first."""
    y = _one_hot(method, classes)
    for start, end in zip(y, np.roll(y, -1, axis=0), strict=True):
        for share in np.linspace(0, 1, _FRAMES_BETWEEN_CLASSES, endpoint=False):
            yield _tiles(method, (start + share * (end - start))[None, None], z)


def mosaic(tiles: np.ndarray) -> Image.Image:
    zoom = max(1, round(_TILE / tiles.shape[2]))
    edges = ((0, 0), (0, 0), (_MARGIN,) * 2, (_MARGIN,) * 2, (0, 0))
    tiles = np.pad(tiles.repeat(zoom, axis=2).repeat(zoom, axis=3), edges, constant_values=255)
    rows, columns, side, _, channels = tiles.shape
    return to_image(tiles.swapaxes(1, 2).reshape(rows * side, columns * side, channels))
