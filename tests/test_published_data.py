import gzip
import os
import pickle
import struct
import tarfile

import numpy as np
import pytest
import scipy.io
from helpers import blocks
from hypothesis import given
from hypothesis import strategies as st

from r3cgan_tf import UserError
from r3cgan_tf.data import arrays, catalogue
from r3cgan_tf.data.public import class_names


def load(name, folder=None, labels=0, **options):
    return catalogue.load(catalogue.Request(str(name), folder, labels, **options), seed=0)


def assert_holds(data, train, test):
    for split, (images, labels) in ((data.train, train), (data.test, test)):
        assert np.array_equal(split.images, images)
        assert np.array_equal(split.labels, labels)


def halves(count, **options):
    images, labels = blocks(2 * count, **options)
    return (images[:count], labels[:count]), (images[count:], labels[count:])


def write_idx(folder, train, test, suffix=""):
    folder.mkdir(exist_ok=True)
    for stem, (images, labels) in (("train", train), ("t10k", test)):
        for kind, array in (("images-idx3", images[..., 0]), ("labels-idx1", labels)):
            content = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
            content += array.astype(np.uint8).tobytes()
            content = gzip.compress(content) if suffix else content
            (folder / f"{stem}-{kind}-ubyte{suffix}").write_bytes(content)


def test_mnist_and_fashion_side_by_side(tmp_path):
    one, other = halves(20, classes=10, size=28)
    write_idx(tmp_path / "MNIST", one, other)
    write_idx(tmp_path / "FashionMNIST", other, one, ".gz")
    assert_holds(load("mnist", tmp_path), one, other)
    assert_holds(data := load("fashion_mnist", tmp_path), other, one)
    assert data.classes[1] == "trouser"


def test_a_cut_download_is_named(tmp_path):
    write_idx(tmp_path, *halves(20, classes=10, size=28))
    os.truncate(tmp_path / "t10k-images-idx3-ubyte", 500)
    with pytest.raises(UserError, match="Download them again"):
        load("mnist", tmp_path)


@pytest.mark.parametrize("classes", [10, 100])
@pytest.mark.parametrize("form", ["binary", "python"])
@pytest.mark.parametrize("packed", [False, True])
def test_cifar(tmp_path, classes, form, packed):
    train, test = halves(100, classes=classes, size=32, channels=3)
    names = [f"data_batch_{i}" for i in range(1, 6)] if classes == 10 else ["train"]
    batches = dict(
        zip(names, zip(*(np.split(p, len(names)) for p in train), strict=True), strict=True)
    )
    batches["test_batch" if classes == 10 else "test"] = test
    (folder := tmp_path / "unpacked" / "batches").mkdir(parents=True)
    for name, (images, labels) in batches.items():
        planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
        if form == "binary":
            columns = [labels // 5, labels, planes][classes == 10 :]
            (folder / f"{name}.bin").write_bytes(np.column_stack(columns).astype("u1").tobytes())
        else:
            batch = {
                b"data": planes,
                b"labels" if classes == 10 else b"fine_labels": labels.tolist(),
            }
            (folder / name).write_bytes(pickle.dumps(batch, protocol=2))
    if packed:
        (tmp_path / "packed").mkdir()
        with tarfile.open(
            tmp_path / "packed" / f"cifar-{classes}-{form}.tar.gz", "w:gz"
        ) as archive:
            archive.add(folder, "batches")
    assert_holds(
        load(f"cifar{classes}", tmp_path / ("packed" if packed else "unpacked")), train, test
    )


def test_a_cifar_batch_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "data_batch_1").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(UserError, match="refused"):
        load("cifar10", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_cifar100_names_are_in_label_order():
    assert list(class_names.CIFAR100) == sorted(set(class_names.CIFAR100))
    assert len(class_names.CIFAR100) == 100


def test_svhn(tmp_path):
    train, test = halves(20, classes=10, size=32, channels=3)
    for name, (images, labels) in (("train", train), ("test", test)):
        content = {"X": images.transpose(1, 2, 3, 0), "y": np.where(labels, labels, 10)[:, None]}
        scipy.io.savemat(tmp_path / f"{name}_32x32.mat", content)
    assert_holds(load("svhn", tmp_path), train, test)


def test_tensorflow_datasets(tmp_path):
    import tensorflow_datasets as tfds

    train, test = halves(6, size=12, channels=3)

    class Bands(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "x": tfds.features.Image(),
                "y": tfds.features.ClassLabel(names=list("cab")),
            }
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=("x", "y"),
                disable_shuffling=True,
            )

        def _split_generators(self, _):
            splits = {"train": train, "validation": test, "test": (test[0], [-1] * 6)}
            return {name: self._generate_examples(*pair) for name, pair in splits.items()}

        def _generate_examples(self, images, labels):
            return enumerate({"x": x, "y": y} for x, y in zip(images, labels, strict=True))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        assert_holds(data := load("tfds:bands", tmp_path), train, test)
    assert data.classes == ("c", "a", "b")


def test_npz(tmp_path):
    images, _ = blocks(4)
    np.savez(path := tmp_path / "a.npz", x_train=images[..., 0], y_train=[[10], [-1], [2], [2]])
    data = load(path)
    assert (data.classes, data.train.labels.tolist()) == (("2", "10"), [1, -1, 0, 0])
    assert np.array_equal(data.train.images, images)
    assert load(path, image_size=16).train.images.shape == (4, 16, 16, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_train": np.array([0, 1, None], object)}, "plain arrays"),
        ({"y_train": np.ones((3, 3))}, "not one-hot"),
        ({"y_train": [0, 1]}, "one class for each"),
        ({"y_train": [0, 1, -2]}, "-1 for no label"),
        ({"y_train": [0, 1, 0.5]}, "-1 for no label"),
        ({"x_train": np.zeros((3, 3, 8, 8))}, "shape"),
        ({"x_test": np.full((1, 8, 8), 200.0), "y_test": [0]}, "floats from 0 to 1"),
        ({"train_images": blocks(3)[0]}, "mean the same"),
        ({"x_test": np.zeros((1, 8, 8), "u1"), "y_test": [7]}, "Test class '7'"),
    ],
)
def test_a_wrong_npz_is_named(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **{"x_train": blocks(3)[0], "y_train": [0, 1, 1]} | change)
    with pytest.raises(UserError, match=message):
        load(tmp_path / "a.npz")


@given(st.integers(3, 30), st.integers(0, 100))
def test_kept_labels_are_true_and_balanced(count, seed):
    data = arrays.from_arrays(*blocks(30))
    kept = data.keep_labels(count, seed)
    counts, shown = kept.counts(kept.train), kept.train.labels >= 0
    assert sum(counts) == count and max(counts) - min(counts) <= 1
    assert np.array_equal(kept.train.labels[shown], data.train.labels[shown])


def test_more_labels_than_a_class_has():
    with pytest.raises(UserError, match="class '2', which has 3"):
        arrays.from_arrays(*blocks(11)).keep_labels(12, 0)
