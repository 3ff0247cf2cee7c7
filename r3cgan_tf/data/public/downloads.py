"""Public data sets that are not on the disk yet."""

import contextlib
import dataclasses
import functools
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from r3cgan_tf.data import images as pictures
from r3cgan_tf.data.arrays import from_arrays
from r3cgan_tf.data.dataset import Dataset, Split
from r3cgan_tf.data.originals import Files
from r3cgan_tf.data.preprocessing import Preprocessing, default_size
from r3cgan_tf.errors import UserError, first_line
from r3cgan_tf.support import runtime

# tensorflow-datasets would also fetch SVHN's extra split, of 1.3 GB.
_SVHN_HOME = "http://ufldl.stanford.edu/housenumbers"
_SVHN_SHA256 = {
    "train_32x32.mat": "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
    "test_32x32.mat": "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
}


@contextlib.contextmanager
def _explained(name: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # network, checksum and registry errors share no base class
        raise UserError(
            f"Could not get {name}: {first_line(error)}\n"
            f"Check the name and the network, or give its files with --data_dir (now {folder})."
        ) from None


def fetch_svhn(folder: Path) -> None:
    runtime.start()
    import keras

    folder.mkdir(parents=True, exist_ok=True)
    with _explained("svhn", folder), tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        fetched = [
            keras.utils.get_file(
                origin=f"{_SVHN_HOME}/{name}", file_hash=sha256, cache_dir=scratch, cache_subdir=""
            )
            for name, sha256 in _SVHN_SHA256.items()
        ]
        for path in map(Path, reversed(fetched)):
            path.replace(folder / path.name)


def read_tfds(name: str, folder: Path, size: int | None, how: Preprocessing) -> Dataset:
    """Any data set of tensorflow-datasets that pairs an image with a class."""
    runtime.start()
    with _explained(name, folder):
        import tensorflow_datasets as tfds

        builder = tfds.builder(name, data_dir=folder)
        features = builder.info.features
        image, label = builder.info.supervised_keys or ("image", "label")
        kinds = {image: tfds.features.Image, label: tfds.features.ClassLabel}
        if not all(key in features and isinstance(features[key], kinds[key]) for key in kinds):
            raise UserError(f"tfds:{name} does not pair each image with a class.")
        builder.download_and_prepare()

    def examples(split: str) -> Iterator[tuple[bytes, int]]:
        rows = builder.as_dataset(split, decoders={image: tfds.decode.SkipDecoding()})
        return ((row[image], row[label]) for row in rows.as_numpy_iterator())

    splits = builder.info.splits
    if "train" not in splits:
        raise UserError(f"tfds:{name} has no train split, only {', '.join(splits)}.")
    first = builder.as_dataset("train").take(64).as_numpy_iterator()
    side = size or default_size([row[image].shape[:2] for row in first])
    channels = 1 if features[image].shape[-1] == 1 else 3

    def arrays(names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        pixels, labels = bytearray(), []
        for content, number in (row for split in names for row in examples(split)):
            pixels += pictures.decode(content, side, channels, how).tobytes()
            labels.append(number)
        return np.frombuffer(pixels, np.uint8).reshape(-1, side, side, channels), np.array(
            labels, int
        )

    # Some test splits have no public labels.
    held_out = [s for s in ("test", "validation") if s in splits and next(examples(s))[1] >= 0]
    training = [s for s in ("train", "unlabelled", "unlabeled") if s in splits]
    parts = *arrays(training), *arrays(held_out[:1]), *arrays(held_out[1:])
    data = from_arrays(*parts, size=side, how=how, names=features[label].names)

    def with_originals(split: Split, names: list[str]) -> Split:
        """They are read again only if a backbone asks."""
        contents = functools.cache(lambda: [row[0] for each in names for row in examples(each)])
        lock = threading.Lock()

        def read(row: str) -> bytes:
            with lock:
                return contents()[int(row)]

        return split._replace(originals=Files(read, list(map(str, range(len(split.labels))))))

    train, test = with_originals(data.train, training), with_originals(data.test, held_out[:1])
    validation = with_originals(data.validation, held_out[1:])
    return dataclasses.replace(data, train=train, validation=validation, test=test)
