"""Samples laid out to be looked at. Tiles are uint8 arrays [row, column, side, side, channels]."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from r3cgan_tf.data.tones import to_image
from r3cgan_tf.inference.sampler import Sampler, truncated

COLUMNS = 10

_MARGIN = 3
_TILE = 48  # smaller images are enlarged to about this
_LOOP_FRAMES, _FRAMES_BETWEEN_CLASSES = 60, 15


def shown(sampler: Sampler, at_most: int | None) -> tuple[Sequence[int], Sequence[str]]:
    """The class and the title of each row of a picture. Samples of no class fill a square."""
    if not sampler.by_class:
        return [0] * COLUMNS, [""] * COLUMNS
    return range(len(sampler.classes))[:at_most], sampler.classes[:at_most]


def grid_noise(rng: np.random.Generator, rows: int, columns: int, sampler: Sampler) -> np.ndarray:
    """A z for each column. Where labels cannot make the rows differ, one for each tile."""
    rows = 1 if sampler.by_class else rows
    return sampler.noise(rng, rows * columns).reshape(rows, columns, -1)


def _tiles(sampler: Sampler, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Label weights and noise, each broadcast to [row, column, ...]."""
    places = np.broadcast_shapes(y.shape[:2], z.shape[:2])
    y, z = (np.broadcast_to(a, (*places, a.shape[-1])).reshape(-1, a.shape[-1]) for a in (y, z))
    made = sampler.images(y, z)
    return made.reshape(*places, *sampler.shape)


def class_grid(sampler: Sampler, classes: Sequence[int], z: np.ndarray) -> np.ndarray:
    """A row for each class, from z as `grid_noise` lays it out."""
    return _tiles(sampler, sampler.one_hot(np.array(classes))[:, None], z)


def turned(a: np.ndarray, b: np.ndarray, quarters: float) -> np.ndarray:
    """Noise from `a` at 0 to `b` at 1, along a circle: on a straight line it would shrink."""
    return np.asarray(np.cos(quarters * np.pi / 2) * a + np.sin(quarters * np.pi / 2) * b)


def between_classes(sampler: Sampler, classes: Sequence[int], z: np.ndarray) -> np.ndarray:
    """Each row keeps its z, and goes from its class to the next one."""
    y, share = sampler.one_hot(np.array(classes))[:, None], np.linspace(0, 1, COLUMNS)[:, None]
    return _tiles(sampler, y + share * (np.roll(y, -1, axis=0) - y), z[:, None])


def z_frames(
    sampler: Sampler, classes: Sequence[int], a: np.ndarray, b: np.ndarray, limit: float
) -> Iterator[np.ndarray]:
    """The class grid, with each column's z on a closed loop through `a` and `b`."""
    for quarters in np.linspace(0, 4, _LOOP_FRAMES, endpoint=False):
        yield class_grid(sampler, classes, truncated(turned(a, b, quarters), limit))


def class_frames(sampler: Sampler, classes: Sequence[int], z: np.ndarray) -> Iterator[np.ndarray]:
    """One row of fixed z, whose label goes through the classes and back to the first."""
    y = sampler.one_hot(np.array(classes))
    for start, end in zip(y, np.roll(y, -1, axis=0), strict=True):
        for share in np.linspace(0, 1, _FRAMES_BETWEEN_CLASSES, endpoint=False):
            yield _tiles(sampler, (start + share * (end - start))[None, None], z)


def mosaic(tiles: np.ndarray) -> Image.Image:
    zoom = max(1, round(_TILE / tiles.shape[2]))
    edges = ((0, 0), (0, 0), (_MARGIN,) * 2, (_MARGIN,) * 2, (0, 0))
    tiles = np.pad(tiles.repeat(zoom, axis=2).repeat(zoom, axis=3), edges, constant_values=255)
    rows, columns, side, _, channels = tiles.shape
    return to_image(tiles.swapaxes(1, 2).reshape(rows * side, columns * side, channels))
