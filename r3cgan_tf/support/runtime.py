"""Starts the Keras backend, and says what hardware it found."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from r3cgan_tf.errors import UserError


@contextlib.contextmanager
def native_stderr_hidden() -> Iterator[None]:
    """TensorFlow's C++ logs before it reads its log level, so only the descriptor can mute it."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@functools.cache
def start() -> None:
    """Imports Keras quietly. Call it before importing a module that needs Keras."""
    with native_stderr_hidden():
        import keras

        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.config.list_physical_devices()
        elif keras.backend.backend() != "jax":
            raise UserError("Set KERAS_BACKEND to tensorflow or jax.")


def backend() -> str:
    start()
    import keras

    return str(keras.backend.backend())


def has_accelerator() -> bool:
    if backend() == "jax":
        import jax

        return jax.default_backend() != "cpu"
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def has_bfloat16() -> bool:
    """Whether bfloat16 is native here, and so faster than float32."""
    if backend() == "jax":
        import jax

        device = jax.devices()[0]
        return device.platform == "tpu" or float(getattr(device, "compute_capability", 0)) >= 8
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        return all(each.get("compute_capability", (0, 0)) >= (8, 0) for each in details)
    cpu = Path("/proc/cpuinfo")
    uses_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    return uses_onednn and cpu.exists() and "avx512_bf16" in cpu.read_text()


def training_dtype(precision: str) -> str:
    if precision != "auto":
        return precision
    return "bfloat16" if has_bfloat16() else "float32"
