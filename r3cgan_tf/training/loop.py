"""Steps the trainer to the end of the run, saving and reporting on the way."""

import collections
import contextlib
import functools
import math
import signal
import statistics
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from r3cgan_tf.backbones import study
from r3cgan_tf.errors import Interrupted
from r3cgan_tf.inference import rebuilding
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.methods.assembly import given_networks
from r3cgan_tf.runs.folder import Checkpoint, Position
from r3cgan_tf.support import hardware
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training import appraising, feeds
from r3cgan_tf.training.batches import Batches
from r3cgan_tf.training.callbacks import Callbacks
from r3cgan_tf.training.drivers import Images, Inputs
from r3cgan_tf.training.job import Job
from r3cgan_tf.training.monitor import Monitor, Watcher
from r3cgan_tf.training.state import State
from r3cgan_tf.training.trainer import Trainer, scope
from r3cgan_tf.trust.appraisal import Appraisal
from r3cgan_tf.trust.trial import UNKNOWN

_TIMED_STEPS = 10_000
_FIRST_CHECKPOINT_SECONDS = 10.0
_LEAST_SHARE = 0.1  # of the minutes goes on steps, however long a backbone's pass took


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
        self.job, settings = job, rebuilding.settings_of(job.record, job.given)
        with scope(job.cluster.strategy):
            self.trainer = Trainer(settings, job.record.task)
        self.driver, self.method = self.trainer.driver, self.trainer.method
        self.settings = settings.divisible_by(self.driver.replicas)
        tell(f"Device: {hardware.in_words()}, in {self.trainer.image_dtype}.")
        if not job.cluster.strategy and (cause := hardware.why_no_gpu()):
            tell(cause)
        if self.driver.replicas > 1:
            rounded = "" if self.settings == settings else ", with batch sizes rounded up to fit"
            tell(f"Training on {self.driver.replicas} devices{rounded}.")
        if job.record.task.backbone and self.method.generator is None:
            self.settings = feeds.for_large_pictures(self.settings)
        self.epoch = job.record.task.images / self.settings.unlabelled_batch
        self.steps = settings.steps or math.ceil(settings.epochs * self.epoch)
        self.state = State(self.driver, job)
        if job.cluster.is_chief and self.state.folder.saved():
            rebuilding.check_given(job.record, given_networks(self.method))
        self.position = self.state.restore(old_weights)
        self.record = rebuilding.described(job.record, self.method)
        self._times: collections.deque[float] = collections.deque(maxlen=_TIMED_STEPS)
        self._callbacks: Callbacks | None = None
        served = self.method.classifier, job.record.task, job.record.preprocessing
        self._predictor = Predictor(*served, flip=settings.flip, live=True)
        self._held = appraising.HeldBack(job)
        self._without_held = Batches(job.data.train, self.settings, without=self._held.rows)

    def progress(self) -> float:
        if self.steps:
            return min(1.0, self.position.step / self.steps)
        budget, studied = 60 * self.settings.minutes, self.position.study_seconds
        left = max(budget - studied, _LEAST_SHARE * budget)
        return min(1.0, (self.position.seconds - studied) / left)

    def run(self) -> dict[str, Any] | None:
        """The summary; or None, if a callback stopped the run before its end."""
        job, routine = self.job, self.job.routine
        if job.record.task.backbone and not self.position.study_seconds:
            self._study()
        self._batches = feeds.by_stage(job, self.method, self.settings)
        between = min(routine.checkpoint_seconds, routine.evaluate_seconds or math.inf)
        stretch = between if self.position.step else min(between, _FIRST_CHECKPOINT_SECONDS)
        watcher = Watcher()
        if job.cluster.is_chief:
            watcher = Monitor(self.driver, job, self.position, self._predictor)
        with contextlib.closing(watcher):
            if job.callbacks:
                epoch = math.ceil(self.epoch)
                self._callbacks = Callbacks(job.callbacks, self.trainer, epoch, self.steps)
            while self.progress() < 1:
                with _stop_requests() as stops:
                    called_off = self._train_for(stretch, watcher, stops)
                    if self._callbacks and (called_off or self.progress() >= 1):
                        self._callbacks.end()  # which may put earlier weights back
                    self._save()
                    stopped = job.cluster.total([len(stops)])[0]
                if stopped and self.progress() < 1:
                    raise Interrupted(
                        f"Stopped at step {self.position.step:,}, and saved. "
                        "Run the same command again to go on."
                    )
                if called_off and self.progress() < 1:
                    return None
                watcher.evaluate_if_due(self.position)
                stretch = between
            scores = watcher.finish(self.position)
            if job.cluster.is_chief and "test_error" not in scores:
                scores["estimated_error"] = self.state.appraisal.estimate._asdict()
        return {
            "steps": self.position.step,
            "step_seconds": round(self.position.step_seconds, 5),
            "train_seconds": round(self.position.seconds, 2),
            "overhead_seconds": round(self.position.overhead_seconds, 2),
            "precision": self.trainer.image_dtype,
            "backbone": backbone.name if (backbone := job.record.task.backbone) else "none",
            **scores,
        }

    def _study(self) -> None:
        if self.job.cluster.is_chief:
            started, in_steps = time.perf_counter(), self.steps * self.settings.unlabelled_batch
            how = self.job.record.preprocessing
            found = study.study(
                self.method, self.job.data.train, how, in_steps or self.method.task.images
            )
            if self.job.record.init_from and not found.final:  # the trunk has learnt these labels
                found = found._replace(estimate=UNKNOWN)
            self.state.appraisal = found
            spent = time.perf_counter() - started
            self.position = Position(seconds=spent, classifies=True, study_seconds=spent)
        self.position = self.state.share(self.position)
        self._save()

    def _train_for(self, stretch: float, watcher: Watcher, stops: list[int]) -> bool:
        """Returns whether a callback has asked to stop."""
        step, seconds, typical, overhead, classifies, _ = self.position
        deadline, due = seconds + stretch, False
        images = functools.lru_cache(1)(self._images)
        # Weights whose last step failed may be the cause, so they are never the ones to save.
        while not due or self.driver.skipped:
            if self._callbacks:
                self._callbacks.before(step)
            stage, progress = self.method.stage_at(self.progress())
            traced, started = stage in self.driver.names, time.perf_counter()
            holding = self._holding()
            inputs = Inputs(images(stage, step, holding), np.int32(step), np.float32(progress))
            pending = self.driver.step(inputs, stage)
            step += 1
            images(stage, step, holding)  # while an accelerator works
            logs = self.driver.settle(pending, stage, step)
            stepped = time.perf_counter()
            if logs is not None:
                classifies = self.method.classifies_in(stage)
                reached = self.position._replace(step=step, classifies=classifies)
                watcher.report(reached, self.progress(), logs)
            if self._callbacks:
                self._callbacks.after(step - 1, logs or {})
            ended = time.perf_counter()
            if traced:  # a stage's first step is mostly tracing, which the clock leaves out
                self._times.append(stepped - started)
                seconds, overhead = seconds + ended - started, overhead + ended - stepped
            # All workers go by the chief's clock, and a signal to any one stops them all.
            clock = seconds if self.job.cluster.is_chief else 0
            own = [clock, len(stops), bool(self._callbacks and self.trainer.stop_training)]
            seconds, stopping, called_off = self.job.cluster.total(own).tolist()
            self.position = self.position._replace(
                step=step, seconds=seconds, classifies=classifies
            )
            if holding and not self._holding() and classifies and self.job.cluster.is_chief:
                self.driver.sync()
                self.state.appraisal = Appraisal(estimate=self._held.estimate(self._predictor))
            due = self.progress() >= 1 or seconds >= deadline or stopping or called_off
        typical = statistics.median(self._times) if self._times else typical
        self.position = self.position._replace(step_seconds=typical, overhead_seconds=overhead)
        return bool(called_off)

    def _holding(self) -> bool:
        return len(self._held.rows) > 0 and self.progress() < appraising.RELEASE

    def _images(self, stage: int, step: int, holding: bool) -> Images:
        return (self._without_held if holding else self._batches[stage]).at(step)

    def _save(self) -> None:
        started, state = time.perf_counter(), self.state
        is_last = self.progress() >= 1 and self.position.classifies
        if is_last and self.job.cluster.is_chief and not state.appraisal.final:
            self.driver.sync()
            state.appraisal = appraising.final(self._predictor, self.job, state.appraisal)
        self.state.save(self.position)
        overhead = self.position.overhead_seconds + time.perf_counter() - started
        self.position = self.position._replace(overhead_seconds=overhead)
