"""Keras's callbacks, on the clocked loop and on `fit`."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from r3cgan_tf.errors import UserError
from r3cgan_tf.training.trainer import Trainer

_SETTING_RATES = keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau


def checked(callbacks: Any) -> list[keras.callbacks.Callback]:
    found = keras.tree.flatten(callbacks or [])
    for each in found:
        if not isinstance(each, keras.callbacks.Callback):
            raise UserError(f"A callback must be a keras.callbacks.Callback, and {each!r} is not.")
        if isinstance(each, _SETTING_RATES):
            raise UserError(
                f"{type(each).__name__} has no one optimizer to steer: each player has its own "
                "schedule. Set classifier_lr, generator_lr and schedule instead."
            )
    return list(found)


class Losses:
    """What callbacks are told: each player's loss and their sum, as means since the epoch began."""

    def __init__(self, players: Sequence[str]) -> None:
        self.players = players
        self._sums: dict[str, float] = collections.defaultdict(float)
        self._counts: collections.Counter[str] = collections.Counter()

    def add(self, logs: Mapping[str, float]) -> dict[str, float]:
        step: dict[str, float] = collections.defaultdict(float)
        for name, value in logs.items():
            if (player := name.partition("/")[0]) in self.players:
                step["loss"] += value
                step[f"{player}_loss"] += value
        for name, value in step.items():
            self._sums[name] += value
        self._counts.update(step.keys())
        return {name: total / self._counts[name] for name, total in self._sums.items()}


class Callbacks:
    """Calls them as `fit` would, in a loop that counts steps. No test figure reaches them."""

    def __init__(self, callbacks: Any, trainer: Trainer, epoch: int, steps: int) -> None:
        """`epoch` is its length. The run's `steps` are 0 if a clock decides."""
        if any(isinstance(each, keras.callbacks.BackupAndRestore) for each in checked(callbacks)):
            raise UserError(
                "Give a run_dir in place of BackupAndRestore. The same call resumes it."
            )
        self.trainer, self._epoch = trainer, epoch
        epochs = math.ceil(steps / epoch) or None
        self._list = keras.callbacks.CallbackList(
            checked(callbacks), model=trainer, verbose=0, epochs=epochs, steps=epoch
        )
        self._open: int | None = None  # the epoch that has begun
        self._logs: dict[str, float] = {}
        trainer.stop_training = False
        self._list.on_train_begin()

    def before(self, step: int) -> None:
        epoch, batch = divmod(step, self._epoch)
        if self._open is None:
            self._open, self._losses = epoch, Losses(list(self.trainer.method.players))
            self._list.on_epoch_begin(epoch)
        self._list.on_train_batch_begin(batch)

    def after(self, step: int, logs: Mapping[str, float]) -> None:
        self.trainer.driver.sync()
        self._logs = self._losses.add(logs)
        self._list.on_train_batch_end(step % self._epoch, self._logs)
        if (step + 1) % self._epoch == 0:
            self._end_epoch()

    def end(self) -> None:
        self._end_epoch()
        self._list.on_train_end(self._logs)

    def _end_epoch(self) -> None:
        if self._open is not None:
            self._list.on_epoch_end(self._open, self._logs)
            self._open = None
