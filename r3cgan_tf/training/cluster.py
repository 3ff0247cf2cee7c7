"""Several replicas or machines: setting them up, and keeping the workers of one job in step."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from r3cgan_tf.errors import UserError
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell

MAX_REPLICAS = 64


class Cluster:
    """One process. With no `strategy`, the driver uses the devices that it finds."""

    workers, is_chief = 1, True

    def __init__(self, strategy: Any = None) -> None:
        self.strategy = strategy

    def total(self, values: ArrayLike) -> np.ndarray:
        """The float64 sum of a vector over the workers. It waits for them all."""
        return np.asarray(values, np.float64)

    def from_chief(self, values: ArrayLike) -> np.ndarray:
        return self.total(values if self.is_chief else np.zeros_like(values))

    def text_from_chief(self, text: str) -> str:
        own = np.frombuffer(os.fsencode(text), np.uint8)
        if not (size := int(self.from_chief([len(own)])[0])):
            return ""
        shared = self.from_chief(own if self.is_chief else np.zeros(size))
        return os.fsdecode(shared.astype(np.uint8).tobytes())

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Turns the loss of a worker into a message."""
        yield


class Workers(Cluster):
    """The processes that TF_CONFIG names. Only the chief reads or writes the run folder."""

    def __init__(self, workers: int, rank: int) -> None:
        import tensorflow as tf

        self.workers, self.is_chief = workers, rank == 0
        tell(f"Worker {rank + 1} of {workers}: waiting for the others.")
        with self.watched(), runtime.native_stderr_hidden():
            super().__init__(tf.distribute.MultiWorkerMirroredStrategy())
        local_replicas = self.strategy.num_replicas_in_sync // workers

        @tf.autograph.experimental.do_not_convert
        def add(values: tf.Tensor) -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            speaks = context.replica_id_in_sync_group % local_replicas == 0
            return context.all_reduce("SUM", tf.where(speaks, values, tf.zeros_like(values)))

        self._add = tf.function(
            lambda values: self.strategy.run(add, (values,)),
            input_signature=[tf.TensorSpec([None], tf.float64)],
            autograph=False,
        )

    def total(self, values: ArrayLike) -> np.ndarray:
        sums = self._add(super().total(values))
        return np.asarray(self.strategy.experimental_local_results(sums)[0])

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        import tensorflow as tf

        try:
            yield
        except tf.errors.ResourceExhaustedError, tf.errors.InvalidArgumentError:
            raise  # this worker's own trouble
        except tf.errors.OpError as error:
            raise UserError(
                f"Another worker has stopped or cannot be reached ({type(error).__name__}). "
                "Start the same command again on every worker to go on from the last checkpoint."
            ) from None


def _place() -> tuple[int, int]:
    """How many workers TF_CONFIG names, and which of them this is. The chief comes first."""
    try:
        if not (config := json.loads(os.environ.get("TF_CONFIG") or "{}")):
            return 1, 0
        jobs, task = config["cluster"], config["task"]
        places = [(job, i) for job in ("chief", "worker") for i in range(len(jobs.get(job, ())))]
        return len(places), places.index((task["type"], int(task["index"])))
    except ValueError, KeyError, TypeError, AttributeError:
        raise UserError(
            'TF_CONFIG must be JSON such as {"cluster": {"worker": ["a:2222", "b:2222"]}, '
            '"task": {"type": "worker", "index": 0}}, whose task is one of the workers.'
        ) from None


def _logical_cpus(replicas: int) -> Cluster:
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * replicas
    )
    return Cluster(tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(replicas)]))


@functools.cache
def _start(replicas: int, workers: int, rank: int) -> Cluster:
    if runtime.backend() != "tensorflow":
        raise UserError("--replicas and TF_CONFIG need KERAS_BACKEND=tensorflow.")
    try:
        return Workers(workers, rank) if workers > 1 else _logical_cpus(replicas)
    except RuntimeError:
        raise UserError(
            "Replicas and workers must be set up before TensorFlow computes anything. "
            "Train first, or in a new process."
        ) from None


def join(replicas: int = 1) -> Cluster:
    """Call it before TensorFlow has run anything."""
    workers, rank = _place()
    if not isinstance(replicas, int) or not 1 <= replicas <= MAX_REPLICAS:
        raise UserError(f"--replicas must be from 1 to {MAX_REPLICAS}, not {replicas!r}.")
    if replicas > 1 and workers > 1:
        raise UserError("--replicas is for one machine. Leave it out, or unset TF_CONFIG.")
    return _start(replicas, workers, rank) if max(replicas, workers) > 1 else Cluster()
