"""The SavedModel against Keras's `model.predict` on the same networks, and the Python API.

python benchmarks/serving.py RUN_DIR
"""

import functools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import r3cgan_tf

_ROUNDS = 25


def _milliseconds(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Medians. The calls take turns, so a change in the machine's speed meets them all."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - started)
    return {name: round(1000 * statistics.median(each), 2) for name, each in times.items()}


def main() -> None:
    model = r3cgan_tf.load(sys.argv[1])
    import keras
    import tensorflow as tf

    from r3cgan_tf.inference.predictor import classify as classify_images
    from r3cgan_tf.tensors import to_pixels

    predictor, sampler = model.predictor, model.checked_sampler()

    class Wrapped(keras.Model):
        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__()
            self.function = function

        def call(self, inputs: list[Any]) -> Any:
            return self.function(*inputs)

    classifier = Wrapped(functools.partial(classify_images, predictor.network, predictor.flip))
    generator = Wrapped(
        lambda y, z: to_pixels(sampler.network(z, tf.one_hot(y, len(model.classes))))
    )
    with tempfile.TemporaryDirectory() as scratch:
        loaded = tf.saved_model.load(str(model.export(scratch)))

    def measure(batch: int) -> dict[str, dict[str, float]]:
        rng, served, name = np.random.default_rng(0), loaded.signatures, model.classes[0]
        image = rng.integers(0, 256, (batch, *model.shape), np.uint8)
        z = rng.standard_normal((batch, sampler.latent), np.float32)
        label, quiet = np.zeros(batch, np.int32), {"batch_size": batch, "verbose": 0}
        classify = {
            "saved_model": lambda: served["classify"](image=image)["probabilities"].numpy(),
            "keras_predict": lambda: classifier.predict([image], **quiet),
            "python_api": lambda: model.predict(image),
        }
        generate = {
            "saved_model": lambda: served["generate"](label=label, z=z)["image"].numpy(),
            "keras_predict": lambda: generator.predict([label, z], **quiet),
            "python_api": lambda: model.sample(name, batch),
        }
        return {"classify": _milliseconds(classify), "generate": _milliseconds(generate)}

    for batch in (1, 256):
        print(json.dumps({"batch": batch, "milliseconds": measure(batch)}), flush=True)


if __name__ == "__main__":
    main()
