import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, blocks, python
from PIL import Image
from test_images import encoded, photo, pixels, turned

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.data import images as pictures
from r3cgan_tf.data.preprocessing import USUAL, Preprocessing
from r3cgan_tf.export.decode import decode


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    (out := tmp_path_factory.mktemp("serving")).joinpath("1").mkdir()
    assert main(["export", f"--run_dir={trained}", f"--out={out}"]) == 0
    assert sorted(path.name for path in out.iterdir()) == ["1", "2"]
    return out / "2"


@pytest.fixture(scope="module")
def served(exported):
    return tf.saved_model.load(str(exported))


def test_classify_matches_predict(trained, served):
    images = blocks(7, classes=5, size=12, channels=3)[0]
    expected = r3cgan_tf.load(trained).predict(images)
    files = tf.constant([encoded(Image.fromarray(image)) for image in images])
    for answer in (
        served.signatures["serving_default"](image=tf.constant(images)),
        served.signatures["classify"](image=tf.constant(images)),
        served.signatures["classify_bytes"](image_bytes=files),
    ):
        np.testing.assert_allclose(answer["probabilities"], expected.probabilities, atol=1e-5)
        assert [name.decode() for name in answer["name"].numpy()] == expected.labels.tolist()


def test_generate_matches_the_run_and_refuses_an_unknown_label(trained, served, rng):
    z, generate = rng.standard_normal((2, 8), np.float32), served.signatures["generate"]
    expected = r3cgan_tf.load(trained).sampler.images(np.array([4, 0]), z)
    np.testing.assert_allclose(generate(label=tf.constant([4, 0]), z=z)["image"], expected, atol=1)
    for labels in map(tf.constant, ([5, 0], [0, -1])):
        with pytest.raises(tf.errors.InvalidArgumentError, match="from 0 to 4"):
            generate(label=labels, z=z)
        with pytest.raises(tf.errors.InvalidArgumentError, match="from 0 to 4"):
            served.signatures["sample"](label=labels, seed=labels)


def test_a_sample_depends_on_its_own_row_alone(served):
    both = served.signatures["sample"](label=tf.constant([1, 1]), seed=tf.constant([7, 8]))
    alone = served.signatures["sample"](label=tf.constant([1]), seed=tf.constant([8]))
    np.testing.assert_allclose(both["image"][1], alone["image"][0], atol=1)
    assert not np.array_equal(*both["image"])
    assert np.array_equal(Image.open(io.BytesIO(both["png"][1].numpy())), both["image"][1])
    for_rest = served.signatures["sample_bytes"](label=tf.constant([1]), seed=tf.constant([8]))
    assert for_rest["png_bytes"][0] == alone["png"][0]


WITHOUT_THIS_PACKAGE = """
import sys
sys.modules["r3cgan_tf"] = sys.modules["keras"] = None
import numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
images, served = np.load(sys.argv[2]), model.signatures
one, many = (served["classify"](image=x)["probabilities"] for x in (images[:1], images))
made = served["sample"](label=tf.range(1000) % 3, seed=tf.range(1000))["image"]
alone = served["sample"](label=tf.constant([2]), seed=tf.constant([998]))["image"]
np.savez(sys.argv[3], one=one, many=many, made=made, alone=alone)
"""


def test_a_bfloat16_run_serves_1_or_1000_without_this_package(tmp_path):
    images, labels = blocks(1000)
    model = r3cgan_tf.fit(images, labels, labels=9, precision="bfloat16", **TINY)
    np.save(tmp_path / "images.npy", images)
    paths = model.export(tmp_path), tmp_path / "images.npy", tmp_path / "answers.npz"
    done = python("-c", WITHOUT_THIS_PACKAGE, *paths)
    assert done.returncode == 0, done.stderr
    with np.load(paths[2]) as answers:
        np.testing.assert_allclose(answers["many"], model.predict(images).probabilities, atol=1e-5)
        np.testing.assert_allclose(answers["one"], answers["many"][:1], atol=1e-5)
        np.testing.assert_allclose(answers["alone"][0], answers["made"][998], atol=1)


@pytest.mark.sweep
def test_saved_model_cli_gets_the_same_answers(trained, exported, tmp_path):
    images = blocks(7, classes=5, size=12, channels=3)[0]
    np.save(tmp_path / "images.npy", images)
    arguments = ["run", f"--dir={exported}", "--tag_set=serve", "--signature_def=serving_default"]
    arguments += [f"--inputs=image={tmp_path}/images.npy", f"--outdir={tmp_path}"]
    done = python("-m", "tensorflow.python.tools.saved_model_cli", *arguments)
    assert done.returncode == 0, done.stderr
    expected = r3cgan_tf.load(trained).predict(images).probabilities
    np.testing.assert_allclose(np.load(tmp_path / "probabilities.npy"), expected, atol=1e-5)


def test_a_failed_export_leaves_nothing(trained, tmp_path, monkeypatch):
    def fills_up(model, path, **_):
        Path(path).mkdir()
        raise OSError("No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fills_up)
    assert main(["export", f"--run_dir={trained}", f"--out={tmp_path}"]) == 2
    assert not list(tmp_path.iterdir())


def translucent(mode):
    image = photo().convert(mode)
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    return image


FILES = {
    **{f"{k} {i}": turned(photo(), i, k) for k in ("JPEG", "PNG") for i in range(1, 9)},
    "large": encoded(photo(901, 1200), "JPEG"),
    "small": encoded(photo(6, 7)),
    "grey": encoded(photo().convert("L"), "JPEG"),
    "cmyk": encoded(photo().convert("CMYK"), "JPEG"),
    "rgba": encoded(translucent("RGB")),
    "grey alpha": encoded(translucent("L")),
    "palette": encoded(photo().quantize(4), transparency=1),
    **{f"{bits} bits": encoded(photo().quantize(2**bits), bits=bits) for bits in (1, 2, 4)},
    "black and white": encoded(photo().convert("1")),
    "deep colour": imagecodecs.png_encode(np.asarray(translucent("RGB")).astype(np.uint16) * 257),
    "xmp": encoded(photo(), "JPEG", xmp=b'<x:xmpmeta tiff:Orientation="6"/>', quality=100),
    "the word exif": encoded(photo(), "JPEG", comment=b"Exif", quality=100),
    "deep": encoded(Image.fromarray(np.asarray(photo().convert("L")).astype(np.uint16) * 257)),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("channels", [1, 3])
def test_the_graph_decodes_as_training_does(name, channels):
    actual = decode(tf.constant(FILES[name]), 12, channels, USUAL)
    levels = 6 if name == "large" else 4  # Pillow decodes a large JPEG at a fraction of its size
    np.testing.assert_allclose(actual, pixels(FILES[name], 12, channels), atol=levels)


@pytest.mark.parametrize("name", ["JPEG 6", "rgba", "twelve bits"])
def test_the_graph_keeps_to_the_runs_own_preprocessing(name):
    twelve = Image.fromarray(np.asarray(photo().convert("L")).astype(np.uint16) * 16)
    content, how = FILES.get(name) or encoded(twelve), Preprocessing("centre", 0, (100, 4095))
    expected = pictures.decode(content, 12, 3, how)
    np.testing.assert_allclose(decode(tf.constant(content), 12, 3, how), expected, atol=4)
    assert np.abs(expected.astype(int) - pixels(content, 12, 3)).max() > 20


def test_the_graph_refuses_what_is_not_an_image():
    with pytest.raises(tf.errors.InvalidArgumentError, match="PNG or JPEG"):
        decode(tf.constant(b"<html>"), 12, 3, USUAL)
