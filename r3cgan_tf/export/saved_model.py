"""Writes a method's served networks as a SavedModel."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from r3cgan_tf.export.decode import decode
from r3cgan_tf.inference import served as inference
from r3cgan_tf.methods.contract import Method, Served
from r3cgan_tf.tensors import Tensor

Outputs = dict[str, Tensor]
Endpoint = tuple[Callable[..., Outputs], list[tf.TensorSpec]]


def _frozen(network: Served) -> keras.StatelessScope:
    """Puts its weights into the graph as constants. oneDNN is slow on one image without that."""
    with tf.init_scope():
        arrays = [variable.numpy() for variable in network.weights]
    return keras.StatelessScope(list(zip(network.weights, map(tf.constant, arrays), strict=True)))


def _classifier_endpoints(method: Method) -> dict[str, Endpoint]:
    task = method.task

    def classify(image: Tensor) -> Outputs:
        with _frozen(method.classifier):
            probabilities = inference.classify(method, image)
        label = tf.argmax(probabilities, axis=1, output_type=tf.int32)
        name = tf.gather(tf.constant([n.encode(errors="replace") for n in task.names]), label)
        return {"probabilities": probabilities, "label": label, "name": name}

    def classify_bytes(image_bytes: Tensor) -> Outputs:
        one = tf.TensorSpec(task.shape, tf.uint8)
        images = tf.map_fn(
            lambda b: decode(b, *task.shape[1:]), image_bytes, fn_output_signature=one
        )
        return classify(images)

    # Keras makes the first one serving_default too.
    return {
        "classify": (classify, [tf.TensorSpec((None, *task.shape), tf.uint8, "image")]),
        "classify_bytes": (classify_bytes, [tf.TensorSpec((None,), tf.string, "image_bytes")]),
    }


def _sampled(generate: Callable[[Tensor], Outputs], seed: Tensor, latent: int) -> Outputs:
    def noise(row_seed: Tensor) -> Tensor:
        return tf.random.stateless_normal((latent,), tf.stack([row_seed, 0]), alg="philox")

    image = generate(tf.map_fn(noise, seed, fn_output_signature=tf.float32))["image"]
    return {"image": image, "png": tf.io.encode_png(image)}


def _for_rest(sample: Callable[..., Outputs]) -> Callable[..., Outputs]:
    """Over REST, TensorFlow Serving encodes an output as Base64 only if it is so named."""
    return lambda *inputs: {"png_bytes": sample(*inputs)["png"]}


def _generator_endpoints(method: Method, generator: Served) -> dict[str, Endpoint]:
    classes, latent = method.task.classes, method.settings.latent

    def generate(label: Tensor, z: Tensor) -> Outputs:
        known = tf.reduce_all((label >= 0) & (label < classes))
        check = tf.debugging.Assert(known, [f"label must be from 0 to {classes - 1}"])
        with _frozen(generator), tf.control_dependencies([check]):
            return {"image": inference.generate(method, tf.identity(label), z)}

    def sample(label: Tensor, seed: Tensor) -> Outputs:
        return _sampled(lambda z: generate(label, z), seed, latent)

    def generate_any(z: Tensor) -> Outputs:
        with _frozen(generator):
            return {"image": inference.generate(method, None, z)}

    def sample_any(seed: Tensor) -> Outputs:
        return _sampled(generate_any, seed, latent)

    labels, seeds = (tf.TensorSpec((None,), tf.int32, name) for name in ("label", "seed"))
    noise = tf.TensorSpec((None, latent), tf.float32, "z")
    if not method.by_class:  # other names, so that a name always has the same inputs
        return {
            "generate_any": (generate_any, [noise]),
            "sample_any": (sample_any, [seeds]),
            "sample_any_bytes": (_for_rest(sample_any), [seeds]),
        }
    return {
        "generate": (generate, [labels, noise]),
        "sample": (sample, [labels, seeds]),
        "sample_bytes": (_for_rest(sample), [labels, seeds]),
    }


def export(method: Method, out: Path) -> Path:
    archive = keras.export.ExportArchive()
    endpoints = _classifier_endpoints(method)
    if method.generator:
        endpoints |= _generator_endpoints(method, method.generator)
    for name, (function, signature) in endpoints.items():
        archive.add_endpoint(name, tf.autograph.experimental.do_not_convert(function), signature)
    out.mkdir(parents=True, exist_ok=True)
    # A server that watches `out` must never see half a model.
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
        archive.write_out(f"{scratch}/model", verbose=False)
        versions = [int(path.name) for path in out.iterdir() if path.name.isdecimal()]
        return Path(scratch, "model").rename(out / str(max(versions, default=0) + 1))
