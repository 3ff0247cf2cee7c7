"""Steps the trainer to the end of the run, saving and reporting on the way."""

import collections
import contextlib
import math
import signal
import statistics
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from r3cgan_tf.errors import Diverged, Interrupted
from r3cgan_tf.runs.folder import Checkpoint
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training.batches import Batches
from r3cgan_tf.training.drivers import build_driver
from r3cgan_tf.training.job import Job
from r3cgan_tf.training.monitor import Monitor, Watcher
from r3cgan_tf.training.state import State
from r3cgan_tf.training.trainer import Inputs

MAX_SKIPPED_STEPS = 10  # in a row

_TIMED_STEPS = 10_000
_FIRST_CHECKPOINT_SECONDS = 10.0


@contextlib.contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the step in hand can finish and be saved."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {kind: signal.signal(kind, lambda got, _: received.append(got)) for kind in kinds}
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


class Loop:
    def __init__(self, job: Job, old_weights: Checkpoint | None) -> None:
        self.job, settings = job, job.record.settings
        self.dtype = runtime.training_dtype(settings.precision)
        self.driver = build_driver(settings, job.record.task, self.dtype, job.cluster.strategy)
        self.settings = settings.divisible_by(self.driver.replicas)
        if self.driver.replicas > 1:
            rounded = "" if self.settings == settings else ", with batch sizes rounded up to fit"
            tell(f"Training on {self.driver.replicas} devices{rounded}.")
        self.batches = Batches(job.data.train, self.settings)
        epoch = job.record.task.images / self.settings.unlabelled_batch
        self.steps = settings.steps or math.ceil(settings.epochs * epoch)
        self.state = State(self.driver, job)
        self.position = self.state.restore(old_weights)
        self._times: collections.deque[float] = collections.deque(maxlen=_TIMED_STEPS)
        self._skipped = 0

    def progress(self) -> float:
        if self.steps:
            return min(1.0, self.position.step / self.steps)
        return min(1.0, self.position.seconds / (60 * self.settings.minutes))

    def run(self) -> dict[str, Any]:
        routine, chief = self.job.routine, self.job.cluster.is_chief
        between = min(routine.checkpoint_seconds, routine.evaluate_seconds or math.inf)
        stretch = between if self.position.step else min(between, _FIRST_CHECKPOINT_SECONDS)
        watcher = Monitor(self.driver, self.job, self.position) if chief else Watcher()
        with contextlib.closing(watcher):
            while self.progress() < 1:
                with _stop_requests() as stops:
                    self._train_for(stretch, watcher, stops)
                    self._save()
                    stopped = self.job.cluster.total([len(stops)])[0]
                if stopped and self.progress() < 1:
                    raise Interrupted(
                        f"Stopped at step {self.position.step:,}, and saved. "
                        "Run the same command again to go on."
                    )
                watcher.evaluate_if_due(self.position)
                stretch = between
            scores = watcher.finish(self.position.step)
        return {
            "steps": self.position.step,
            "step_seconds": round(self.position.step_seconds, 5),
            "train_seconds": round(self.position.seconds, 2),
            "overhead_seconds": round(self.position.overhead_seconds, 2),
            "precision": self.dtype,
            **scores,
        }

    def _train_for(self, stretch: float, watcher: Watcher, stops: list[int]) -> None:
        step, seconds, typical, overhead = self.position
        batch, deadline, due = self.batches.at(step), seconds + stretch, False
        # Weights whose last step failed may be the cause, so they are never the ones to save.
        while not due or self._skipped:
            stage, progress = self.driver.trainer.method.stage_at(self.progress())
            traced, started = stage in self.driver.names, time.perf_counter()
            pending = self.driver.step(Inputs(*batch, np.int32(step), np.float32(progress)), stage)
            step += 1
            batch = self.batches.at(step)  # while an accelerator works
            logs = dict(zip(self.driver.names[stage], np.asarray(pending).tolist(), strict=True))
            stepped = time.perf_counter()
            if self._is_sound(logs, step):
                watcher.report(step, seconds, self.progress(), logs)
            ended = time.perf_counter()
            if traced:  # a stage's first step is mostly tracing, which the clock leaves out
                self._times.append(stepped - started)
                seconds, overhead = seconds + ended - started, overhead + ended - stepped
            # All workers go by the chief's clock, and a signal to any one stops them all.
            clock = seconds if self.job.cluster.is_chief else 0
            seconds, stopping = self.job.cluster.total([clock, len(stops)]).tolist()
            self.position = self.position._replace(step=step, seconds=seconds)
            due = self.progress() >= 1 or seconds >= deadline or stopping
        typical = statistics.median(self._times) if self._times else typical
        self.position = self.position._replace(step_seconds=typical, overhead_seconds=overhead)

    def _is_sound(self, logs: dict[str, float], step: int) -> bool:
        """Undoes a step that is not. The logs are means over replicas, so all decide alike."""
        bad = [name for name, value in logs.items() if not math.isfinite(value)]
        self._skipped = self._skipped + 1 if bad else 0
        if bad:
            self.driver.undo()
            if self._skipped >= MAX_SKIPPED_STEPS:
                raise Diverged(f"{bad[0]} is still not finite", step)
            if self._skipped == 1:
                tell(f"Skipped step {step:,}: {bad[0]} is not finite.")
        return not bad

    def _save(self) -> None:
        started = time.perf_counter()
        self.state.save(self.position)
        overhead = self.position.overhead_seconds + time.perf_counter() - started
        self.position = self.position._replace(overhead_seconds=overhead)
