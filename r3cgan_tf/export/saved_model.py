"""Writes a run's `Predictor` and `Sampler` as a SavedModel."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from r3cgan_tf.export.decode import decode
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.tensors import Tensor

Outputs = dict[str, Tensor]
Endpoint = tuple[Callable[..., Outputs], list[tf.TensorSpec]]


def _classifier_endpoints(predictor: Predictor) -> dict[str, Endpoint]:
    shape, names = predictor.shape, [name.encode(errors="replace") for name in predictor.classes]

    def classify(image: Tensor) -> Outputs:
        found = predictor.served(image)
        label = tf.argmax(found["probabilities"], axis=1, output_type=tf.int32)
        return found | {"label": label, "name": tf.gather(tf.constant(names), label)}

    def classify_bytes(image_bytes: Tensor) -> Outputs:
        images = tf.map_fn(
            lambda content: decode(content, *shape[1:], predictor.preprocessing),
            image_bytes,
            fn_output_signature=tf.TensorSpec(shape, tf.uint8),
        )
        return classify(images)

    # Keras makes the first one serving_default too.
    return {
        "classify": (classify, [tf.TensorSpec((None, *shape), tf.uint8, "image")]),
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


def _generator_endpoints(sampler: Sampler) -> dict[str, Endpoint]:
    classes, latent = len(sampler.classes), sampler.latent

    def generate(label: Tensor, z: Tensor) -> Outputs:
        known = tf.reduce_all((label >= 0) & (label < classes))
        check = tf.debugging.Assert(known, [f"label must be from 0 to {classes - 1}"])
        with tf.control_dependencies([check]):
            return {"image": sampler.compiled.in_graph(tf.one_hot(label, classes), z)}

    def sample(label: Tensor, seed: Tensor) -> Outputs:
        return _sampled(lambda z: generate(label, z), seed, latent)

    def generate_any(z: Tensor) -> Outputs:
        return {"image": sampler.compiled.in_graph(None, z)}

    def sample_any(seed: Tensor) -> Outputs:
        return _sampled(generate_any, seed, latent)

    labels, seeds = (tf.TensorSpec((None,), tf.int32, name) for name in ("label", "seed"))
    noise = tf.TensorSpec((None, latent), tf.float32, "z")
    if not sampler.by_class:  # other names, so that a name always has the same inputs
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


def export(predictor: Predictor, sampler: Sampler | None, out: Path) -> Path:
    archive = keras.export.ExportArchive()
    endpoints = _classifier_endpoints(predictor)
    if sampler:
        endpoints |= _generator_endpoints(sampler)
    for name, (function, signature) in endpoints.items():
        archive.add_endpoint(name, tf.autograph.experimental.do_not_convert(function), signature)
    out.mkdir(parents=True, exist_ok=True)
    # A server that watches `out` must never see half a model.
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
        archive.write_out(f"{scratch}/model", verbose=False)
        versions = [int(path.name) for path in out.iterdir() if path.name.isdecimal()]
        return Path(scratch, "model").rename(out / str(max(versions, default=0) + 1))
