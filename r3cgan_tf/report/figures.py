"""The report's sections that show images."""

from collections.abc import Iterator, Sequence

import numpy as np

from r3cgan_tf import augment
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.evaluation import neighbours
from r3cgan_tf.evaluation.sample_scores import class_mix
from r3cgan_tf.inference import pictures
from r3cgan_tf.inference.pictures import COLUMNS
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Method
from r3cgan_tf.report import charts
from r3cgan_tf.report.markup import Html, picture, section, table
from r3cgan_tf.tensors import Draws, to_pixels, to_unit

SHOWN_CLASSES = 20

_POINTS = 200
_SHOWN_NEIGHBOURS = 5
_SHOWN_ALPHA = 4.0  # at a run's own alpha, many mixes are nearly all of one image


def _strips(titles: Sequence[str], *blocks: np.ndarray, head: Sequence[str] = ()) -> Html:
    """A row for each title, with that row of each block of tiles."""
    return table(
        (
            [title, *(picture(pictures.mosaic(tiles[i : i + 1]), title) for tiles in blocks)]
            for i, title in enumerate(titles)
        ),
        head,
    )


def _shown(sampler: Sampler) -> tuple[Sequence[int], Sequence[str]]:
    return pictures.shown(sampler, SHOWN_CLASSES)


def _noise(sampler: Sampler, count: int) -> np.ndarray:
    return sampler.noise(np.random.default_rng(0), count)


def _grid_noise(sampler: Sampler, columns: int) -> np.ndarray:
    return pictures.grid_noise(np.random.default_rng(0), len(_shown(sampler)[0]), columns, sampler)


def class_grids(samplers: dict[str, Sampler]) -> Html:
    """Of generators that all take a label, or that all take none."""
    classes, names = _shown(first := next(iter(samplers.values())))
    grids = [
        pictures.class_grid(each, classes, _grid_noise(each, COLUMNS)) for each in samplers.values()
    ]
    about = f"A row for each class, up to {SHOWN_CLASSES}, and a column for each z. None is picked."
    if not first.by_class:
        about = f"{', '.join(samplers)} cannot generate by class. None is picked."
    head = ["", *samplers] if len(samplers) > 1 else []
    return section(
        "Samples" if first.by_class else "Samples of no class",
        about,
        _strips(names, *grids, head=head),
    )


def interpolations(sampler: Sampler) -> Iterator[Html]:
    (classes, names), (a, b) = _shown(sampler), _grid_noise(sampler, 2).swapaxes(0, 1)
    path = np.stack([pictures.turned(a, b, share) for share in np.linspace(0, 1, COLUMNS)], axis=1)
    about = "From one z to another. A generator that had memorised would jump between images."
    yield section(
        "Between two z", about, _strips(names, pictures.class_grid(sampler, classes, path))
    )
    if not sampler.by_class:
        return
    tiles = pictures.between_classes(sampler, classes, _noise(sampler, len(names)))
    titles = [f"{a} to {b}" for a, b in zip(names, [*names[1:], names[0]], strict=True)]
    yield section("Between classes", "Each row keeps its z.", _strips(titles, tiles))


def nearest_training_images(sampler: Sampler, data: Dataset, flip: bool) -> Html:
    classes, names = _shown(sampler)
    made = sampler.images(np.array(classes), _noise(sampler, len(names)))
    pool = data.train.images
    _, rows = neighbours.nearest_images(made, pool, _SHOWN_NEIGHBOURS, flip)
    strips = _strips(names, made[:, None], pool[rows], head=["", "sample", "training images"])
    return section("Nearest training images", "By distance in pixels, the nearest first.", strips)


def regional_replacement(method: Method, sampler: Sampler, data: Dataset) -> Iterator[Html]:
    rng, s = np.random.default_rng(0), options.Paper.of(method.settings.values())
    if method.critic_features(to_unit(data.train.images[:1])) is None:
        return
    real = to_unit(data.train.images[np.resize(rng.permutation(len(data.train.labels)), _POINTS)])
    made = to_unit(np.concatenate(list(sampler.stream(class_mix(data, _POINTS, rng), rng))))
    mixed, _ = augment.mix(s.mix, real, made, s.alpha, Draws(0, 0))
    groups = {"real": real, "generated": made, "mixed": mixed}
    points = {name: np.asarray(method.critic_features(x)) for name, x in groups.items()}
    about = f"{_POINTS} images of each kind, in D1's last hidden layer."
    yield section("D1's feature space", about, picture(charts.projection(points), about))
    if not (s.r3_classifier or s.r3_discriminator):
        return
    a, b, fake = real[:COLUMNS], real[COLUMNS : 2 * COLUMNS], made[:COLUMNS]
    rows = {
        "real": a,
        "another real": b,
        "their mix, for C": augment.mix(s.mix, a, b, _SHOWN_ALPHA, Draws(0, 1))[0],
        "generated": fake,
        "real with generated, for D1": augment.mix(s.mix, a, fake, _SHOWN_ALPHA, Draws(0, 2))[0],
    }
    tiles = np.stack([np.asarray(to_pixels(x)) for x in rows.values()])
    about = f"By {s.mix}. To show both parts, alpha is {_SHOWN_ALPHA:g}; the run's is {s.alpha:g}."
    yield section("Mixed images", about, _strips(list(rows), tiles))
