"""Deep, floating-point and transparent pictures keep their contrast, under one mapping."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import blocks, load
from PIL import Image

from r3cgan_tf import UserError
from r3cgan_tf.data import arrays, cache, catalogue, images

RAMP = np.linspace(0, 1, 256).reshape(16, 16)
WRITERS = {
    "grey.tif": tifffile.imwrite,
    "colour.tif": lambda path, x: tifffile.imwrite(path, np.dstack([x] * 3), photometric="rgb"),
    "planes.tif": lambda path, x: tifffile.imwrite(
        path, np.stack([x] * 3), photometric="rgb", planarconfig="separate", compression="lzw"
    ),
    "grey.png": lambda path, x: path.write_bytes(imagecodecs.png_encode(x)),
    "colour.png": lambda path, x: path.write_bytes(imagecodecs.png_encode(np.dstack([x] * 3))),
}
SCALES = [("u2", 0, 4095), ("u2", 0, 65535), ("u2", 30000, 30900), ("u2", 0, 255)]
TIFF_SCALES = [("i2", -1000, 2000), ("f4", 0, 1), ("f4", -3, 40), ("f8", 0, 255), ("f4", 0, 0.001)]


def write(root, name, **pictures):
    for folder, values in pictures.items():
        (path := root / folder.replace("_", "/") / name).parent.mkdir(parents=True)
        WRITERS[name](path, values)


@pytest.mark.parametrize(
    ("name", "scale"),
    [(n, s) for n in WRITERS for s in SCALES + TIFF_SCALES * n.endswith(".tif")],
    ids=str,
)
def test_contrast_stays_and_brightness_still_tells_images_apart(tmp_path, name, scale):
    kind, low, high = scale
    bright, dim = ((low + (high - low) * share * RAMP).astype(kind) for share in (1, 0.5))
    write(tmp_path, name, a=bright, b=dim)
    data = load(tmp_path)
    np.testing.assert_allclose(data.train.images[..., 0], [255 * RAMP, 127.5 * RAMP], atol=2.5)
    again = images.decode((tmp_path / "b" / name).read_bytes(), 16, 1, data.preprocessing)
    assert np.array_equal(again, data.train.images[1])


def test_hot_pixels_gaps_and_test_images_do_not_set_the_scale(tmp_path, monkeypatch):
    hot, gap = 100 * RAMP + 400, 100 * RAMP + 400
    hot[8, 8], gap[:2] = 1e9, np.nan
    write(tmp_path, "grey.tif", train_a=hot, train_b=gap, test_a=9000 * RAMP)
    data = load(tmp_path)
    np.testing.assert_allclose(data.preprocessing.floats, (400, 500), atol=1)
    monkeypatch.setattr(cache, "decode_all", None)  # a run's stored mapping finds the same entry
    again = catalogue.read(catalogue.Request(str(tmp_path)), data.preprocessing)
    assert again.fingerprint() == data.fingerprint()


@pytest.mark.parametrize(("inks", "ground"), [((0, 90), 255), ((255, 200), 0), ((255, 0), 128)])
def test_no_subject_vanishes_into_its_ground(tmp_path, inks, ground):
    for name, ink in zip("ab", inks, strict=True):
        image = Image.new("LA", (16, 16), (ink, 0))
        image.paste((ink, 255), (4, 4, 12, 12))
        (tmp_path / name).mkdir()
        image.save(tmp_path / name / "1.png")
    pixels = load(tmp_path).train.images[..., 0]
    assert (pixels[:, 8, 8].tolist(), pixels[:, 0, 0].tolist()) == (list(inks), [ground] * 2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_pictures_are_upright(tmp_path, orientation):
    shallow, tag = (255 * RAMP).astype("u1"), [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "8.tif", shallow, extratags=tag)
    tifffile.imwrite(tmp_path / "16.tif", shallow.astype("u2") * 257, extratags=tag)
    a, b = (images.decode((tmp_path / n).read_bytes(), 16, 1) for n in ("8.tif", "16.tif"))
    assert np.array_equal(a, b)


@pytest.mark.parametrize(
    "change", [lambda x: x * 1.0, lambda x: x / 127.5 - 1, lambda x: x * np.uint16(16)]
)
def test_arrays_of_any_depth_and_none_on_another_scale_afterwards(change):
    x, y = blocks(6)
    data = arrays.from_arrays(change(x), y)
    np.testing.assert_allclose(data.train.images, x, atol=1)
    with pytest.raises(UserError, match="training images' scale"):
        arrays.as_images(change(x) * 50, "images", data.preprocessing)


NAN = float("nan")


@pytest.mark.parametrize(
    "given",
    [
        [0, 1, NAN],
        ["0", "1", NAN],
        np.array(["0", "1", NAN], object),
        [0.0, 1.0, -1.0],
        np.array([0, 1, 255], np.uint8),
        np.ma.array([0, 1, 7], mask=[0, 0, 1]),
        [[1, 0], [0, 1], [0, 0]],
        [0, 1, None],
        [b"0", b"1", b""],
    ],
    ids=str,
)
def test_each_way_to_give_no_label(given):
    data = arrays.from_arrays(blocks(3)[0], given)
    assert (data.classes, data.train.labels.tolist()) == (("0", "1"), [0, 1, -1])


@pytest.mark.parametrize("keys", ["{s}_images {s}_labels", "X_{s} y_{s}", "{s}X {s}Y"])
def test_the_keys_of_an_npz_name_its_splits(tmp_path, keys):
    (x, y), parts = (
        blocks(12, classes=2),
        {"train": slice(6), "val": slice(6, 8), "test": slice(8, 11)},
    )
    stored = {"unlabeled_images": x[11:], "ages": y, "class_names": ["no", "yes"]}
    for split, rows in parts.items():
        stored |= dict(zip(keys.format(s=split).split(), (x[rows], y[rows]), strict=True))
    np.savez(tmp_path / "a.npz", **stored)
    data = load(tmp_path / "a.npz")
    assert data.classes == ("no", "yes") and [each.file for each in data.skipped] == ["ages"]
    found = [split.labels.tolist() for split in (data.train, data.validation, data.test)]
    assert found == [[0, 1, 0, 1, 0, 1, -1], [0, 1], [0, 1, 0]]
