"""What a person sees of a run: the progress bar, TensorBoard and samples.png."""

import collections
import time
from typing import Any

import numpy as np

from r3cgan_tf.data.words import NO_CLASS
from r3cgan_tf.evaluation import held_out
from r3cgan_tf.evaluation.sample_scores import Scorer
from r3cgan_tf.inference import pictures
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.runs.folder import Position, RunFolder
from r3cgan_tf.support import files, runtime
from r3cgan_tf.support.progress import progress_bar, tell
from r3cgan_tf.training import variety
from r3cgan_tf.training.drivers import Driver
from r3cgan_tf.training.events import Events
from r3cgan_tf.training.job import Job

_BAR = "Training: {percentage:3.0f}%|{bar}| {desc}"
_SCALAR_SECONDS = 2.0
_LOOK_SECONDS = 20.0
_LOOK_SHARE = 0.012  # of the time, at most, goes on test errors and sample grids
_LOOK_TEST_IMAGES, _LOOK_CLASSES = 1000, 20
_SETTLED = 0.25  # of its part of the run; before that, any generator may look collapsed


class Watcher:
    """What the loop tells of a run. Workers other than the chief do nothing with it."""

    def report(self, position: Position, progress: float, logs: dict[str, float]) -> None:
        """After each step."""

    def evaluate_if_due(self, position: Position) -> None:
        """After each checkpoint."""

    def finish(self, position: Position) -> dict[str, Any]:
        """Returns what the summary says of the model."""
        return {}

    def close(self) -> None:
        """However the run ended."""


class Monitor(Watcher):
    """It only watches: nothing that it computes reaches training or the choice of a checkpoint."""

    def __init__(self, driver: Driver, job: Job, start: Position, predictor: Predictor) -> None:
        self.driver, self.method, self.job = driver, driver.trainer.method, job
        self.folder = RunFolder(job.run_dir)
        s, task, generator = self.method.settings, job.record.task, self.method.generator
        by_class, self.predictor, self.sampler = self.method.by_class, predictor, None
        if generator is not None:
            self.sampler = Sampler(generator, task, s.latent, by_class=by_class, live=True)
        classes = task.classes if by_class else 0
        self.variety = variety.Variety(job.data.train, classes)
        scored = job.routine.evaluate_seconds and self.sampler
        self.scorer = Scorer(job.data, job.routine.evaluation) if scored else None
        self.events = Events(self.folder.path, start.step)
        self.bar = progress_bar("compiling", total=1.0, bar_format=_BAR, delay=0, miniters=0)
        # On a CPU, a backbone would take minutes of the run over the test split.
        cheap = not task.backbone or runtime.has_accelerator()
        self._held_out = held_out.unseen(job.data, self.folder.seen())
        self._tests_often = cheap and bool(held_out.splits(self._held_out))
        self._compile()
        self._logged: dict[str, list[float]] = collections.defaultdict(list)
        self._status, self._told_of_collapse = "", False
        waited = self.method.generator_start()
        self._settled = waited + _SETTLED * (1 - waited)
        self._next_scalars, self._next_look = 0.0, time.monotonic() + _LOOK_SECONDS
        self._evaluated = start.seconds

    def _compile(self) -> None:
        """Now, since a look's time is taken from the run's minutes."""
        if self._tests_often:
            self.predictor.probabilities(np.zeros((2, *self.predictor.shape), np.uint8))
        if self.sampler:
            self.sampler.images(np.zeros(2, int), np.zeros((2, self.sampler.latent)))

    def close(self) -> None:
        self.bar.close()
        self.events.close()

    def report(self, position: Position, progress: float, logs: dict[str, float]) -> None:
        for name, value in logs.items():
            self._logged[name].append(value)
        now, step = time.monotonic(), position.step
        seconds = position.seconds - position.study_seconds
        if now >= self._next_scalars:
            self._write_means(step)
            self._next_scalars = now + _SCALAR_SECONDS
        if now >= self._next_look:
            scores = self._look(position, _LOOK_TEST_IMAGES, _LOOK_CLASSES)
            collapsed = scores.get("collapsed_classes")
            if collapsed and progress > self._settled and not self._told_of_collapse:
                tell(variety.describe(collapsed, self.method))
                self._told_of_collapse = True
            self._next_look = now + max(_LOOK_SECONDS, (time.monotonic() - now) / _LOOK_SHARE)
        # From the training clock: the bar's own would count compiling.
        left = self.bar.format_interval(seconds * (1 - progress) / progress) if seconds else "?"
        self.bar.set_description_str(f"{left} left, step {step:,}{self._status}", refresh=False)
        self.bar.update(progress - self.bar.n)

    def evaluate_if_due(self, position: Position) -> None:
        due = position.seconds >= self._evaluated + self.job.routine.evaluate_seconds
        if self.scorer and self.sampler and due:
            scores, name = self.scorer.overall(self.sampler), self.job.routine.evaluation.extractor
            self.events.scalars(position.step, {f"{name}/{k}": v for k, v in scores.items()})
            self._evaluated = position.seconds

    def finish(self, position: Position) -> dict[str, Any]:
        """Scores the whole test split, and draws every class."""
        self._write_means(position.step)
        scores = self._look(position)
        if collapsed := scores.get("collapsed_classes"):
            tell(variety.describe(collapsed, self.method))
        return scores

    def _write_means(self, step: int) -> None:
        self.events.scalars(step, {name: sum(v) / len(v) for name, v in self._logged.items()})
        self._logged.clear()

    def _look(
        self, position: Position, test_images: int | None = None, classes: int | None = None
    ) -> dict[str, Any]:
        """At no more than so many, or at all."""
        step = position.step
        self.driver.sync()
        scores = self._draw(self.sampler, step, classes) if self.sampler else {}
        if not position.classifies or (test_images and not self._tests_often):
            return scores
        for name, split in reversed(held_out.splits(self._held_out).items()):
            if test_images:
                error = self.predictor.error_percent(split, test_images)
            else:
                scores |= held_out.figures(name, split, self.predictor.likeliest(split))
                error = scores[f"{name}_error"]
            self.events.scalars(step, {f"metrics/{name}_error": error})
            self._status = f", {name} error {error:.1f}%"
        return scores

    def _draw(self, sampler: Sampler, step: int, classes: int | None) -> dict[str, Any]:
        rows, names = pictures.shown(sampler, classes)
        z = pictures.grid_noise(np.random.default_rng(0), len(rows), pictures.COLUMNS, sampler)
        tiles = pictures.class_grid(sampler, rows, z)
        grid = pictures.mosaic(tiles)
        ratios = self.variety.of(tiles)
        self.events.image(step, "samples", grid)
        self.events.scalars(step, {"metrics/variety": float(ratios.mean())})
        with files.replacing(self.folder.samples) as file:
            grid.save(file, "PNG")
        low = np.flatnonzero(ratios < variety.COLLAPSED).tolist()
        collapsed = [names[k] or NO_CLASS for k in low]
        return {"variety": round(float(ratios.mean()), 2), "collapsed_classes": collapsed}
