"""Starts the Keras backend, and says what hardware it found."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, ...] | None  # only NVIDIA's have one


def gpus() -> list[Gpu]:
    """Those that the backend will use."""
    if backend() == "jax":
        import jax

        devices = jax.devices()[: jax.default_backend() != "cpu"]
        found = [
            (d.device_kind, str(getattr(d, "compute_capability", "")).split(".")) for d in devices
        ]
        return [Gpu(n, tuple(map(int, c)) if c[0].isdecimal() else None) for n, c in found]
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return [Gpu(own.get("device_name", "a GPU"), own.get("compute_capability")) for own in details]


def has_accelerator() -> bool:
    return bool(gpus())


def has_xla() -> bool:
    """Whether TensorFlow's XLA is known to work, and to be faster: on a CPU oneDNN is."""
    return has_accelerator() and all(gpu.capability for gpu in gpus())


def has_bfloat16() -> bool:
    """Whether bfloat16 is native here, and so faster than float32."""
    if found := gpus():
        return all(gpu.name.startswith("TPU") or (gpu.capability or (0,)) >= (8,) for gpu in found)
    cpu = Path("/proc/cpuinfo")
    uses_onednn = backend() == "tensorflow" and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    return uses_onednn and cpu.exists() and "avx512_bf16" in cpu.read_text()


@contextlib.contextmanager
def out_of_memory(advice: str) -> Iterator[None]:
    """Turns either backend's page of allocations into one message."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == "ResourceExhaustedError" or "RESOURCE_EXHAUSTED" in str(error):
            raise UserError(f"The device is out of memory. {advice}") from None
        raise


def training_dtype(precision: str) -> str:
    if precision != "auto":
        return precision
    return "bfloat16" if has_bfloat16() else "float32"
