"""The trainer under Keras's own `fit`, `evaluate` and `predict`."""

import dataclasses
import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from r3cgan_tf.config import LENGTHS, Settings, Task
from r3cgan_tf.data import preprocessing
from r3cgan_tf.data.catalogue import Request
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference import rebuilding
from r3cgan_tf.inference.model import Model
from r3cgan_tf.methods.parts.memory import Memory
from r3cgan_tf.networks.layers import saveable
from r3cgan_tf.runs.folder import Checkpoint, Position
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Tensor
from r3cgan_tf.training.callbacks import Losses, checked
from r3cgan_tf.training.drivers import Inputs
from r3cgan_tf.training.stream import Stream
from r3cgan_tf.training.trainer import Trainer


class _Place(keras.callbacks.Callback):
    """Where one call of `fit` is. Its epochs say so, since a callback may have skipped some."""

    def __init__(self, trainer: Trainer, stream: Stream, epochs: int, steps: int) -> None:
        super().__init__()
        self.stream, self._steps, self._total = stream, steps, epochs * steps
        self._players = list(trainer.method.players)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._start, self.losses = epoch * self._steps, Losses(self._players)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.progress = min(self._start + batch, self._total - 1) / self._total


@saveable
class KerasTrainer(Trainer):
    """What `r3cgan_tf.build` returns."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        if any(isinstance(each, Memory) for each in self.networks):
            raise UserError(
                f"{settings.method} remembers each image, and a stream does not say which is "
                "which. Use r3cgan_tf.fit."
            )
        # Weights, so that Keras's checkpoints keep them.
        self.steps_taken = self.add_weight(
            (), "zeros", "int32", trainable=False, name="steps_taken"
        )
        self.last_stage = self.add_weight((), "zeros", "int32", trainable=False, name="last_stage")
        self.method.initialise()
        loss = keras.losses.SparseCategoricalCrossentropy(ignore_class=-1)
        self.accuracy = keras.metrics.SparseCategoricalAccuracy("accuracy")
        super().compile(optimizer=self.optimizer, loss=loss)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        raise UserError("This model is compiled already. Give its settings to r3cgan_tf.build.")

    def get_compile_config(self) -> None:
        """Its constructor compiles it."""

    def compute_metrics(
        self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Any = None
    ) -> Any:
        """`evaluate` scores the images that have a label."""
        self.accuracy.update_state(y, y_pred, ops.cast(y >= 0, "float32"))
        return self.get_metrics_result()

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built. Keras's own would fail on a batch that replicas cannot share evenly."""

    def fit(
        self,
        x: Any,
        *,
        epochs: int = 1,
        steps_per_epoch: int | None = None,
        callbacks: Any = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """`x` is a `tf.data.Dataset` of (uint8 images, labels). It is read once before training."""
        if not hasattr(x, "as_numpy_iterator"):
            raise UserError("This fit takes a tf.data.Dataset. For arrays, use r3cgan_tf.fit.")
        if options.get("class_weight"):
            raise UserError("This fit takes no class_weight.")
        endless, callbacks = int(x.cardinality()) == -1, checked(callbacks)
        if endless and not steps_per_epoch:
            raise UserError("The data set repeats for ever, so fit needs steps_per_epoch.")
        stream = Stream(self.method.task, self.settings, self.driver.replicas)
        trained_on = steps_per_epoch and epochs * steps_per_epoch
        stream.survey(itertools.islice(x.as_numpy_iterator(), trained_on), steps_per_epoch)
        self._learn_task(stream)
        place = _Place(self, stream, epochs, min(steps_per_epoch or stream.batches, stream.batches))
        self.train_function: Any = lambda *inputs: self._train_on_next(place, *inputs)
        try:
            return super().fit(
                x,
                epochs=epochs,
                steps_per_epoch=steps_per_epoch,
                callbacks=[place, *callbacks],
                **{"shuffle": False} | options,
            )
        finally:
            self.train_function = None

    def trained(self) -> Model:
        """A copy of the networks as they are now: to predict, sample, save and export."""
        step = int(self.steps_taken.numpy())
        values = self.settings.values() | dict.fromkeys(LENGTHS, 0) | {"steps": step}
        record = Record(
            values, {}, self.method.task, preprocessing.Preprocessing(), "", Request(""), None
        )
        begun = step > 0 and self.method.classifies_in(int(self.last_stage.numpy()))
        arrays = {name: each.numpy() for name, each in self.method.variables().items()}
        checkpoint = Checkpoint(Position(step, classifies=begun), arrays)
        record = rebuilding.described(record, self.method)
        return Model(record, checkpoint, {"steps": step}, self.settings.given)

    def _learn_task(self, stream: Stream) -> None:
        """A class with no label yet counts as having one, so that none has a share of 0."""
        counts = np.maximum(stream.label_counts, 1)
        images = stream.images + int((counts - stream.label_counts).sum())
        task = dataclasses.replace(
            self.method.task, label_counts=tuple(counts.tolist()), images=images
        )
        if task != self.method.task:
            self.method.task = task
            self.driver.attach(self)

    def _train_on_next(self, place: _Place, *inputs: Any) -> Any:
        """Keras's `train_function`. Under JAX, Keras hands it the state, and wants that back."""
        if runtime.backend() == "tensorflow":
            whole = self.distribute_strategy.experimental_local_results(next(inputs[0]))
            return self._train_on(
                place, [np.concatenate(part) for part in zip(*whole, strict=True)]
            )
        (*weights, metrics), batches = inputs
        kinds = self.trainable_variables, self.non_trainable_variables, self.optimizer.variables
        for variable, value in zip(itertools.chain(*kinds), itertools.chain(*weights), strict=True):
            variable.assign(value)
        logs = self._train_on(place, next(batches))
        return logs, (*([variable.value for variable in kind] for kind in kinds), metrics)

    def _train_on(self, place: _Place, batch: Any) -> dict[str, float]:
        step = int(self.steps_taken.numpy())
        stage, progress = self.method.stage_at(place.progress)
        inputs = Inputs(place.stream.at(step, batch), np.int32(step), np.float32(progress))
        logs = self.driver.settle(self.driver.step(inputs, stage), stage, step + 1)
        self.driver.sync()
        self.steps_taken.assign(step + 1)
        self.last_stage.assign(stage)
        return place.losses.add(logs or {})
