"""Runs the trainer under `tf.function`, in a `tf.distribute` strategy."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from r3cgan_tf import methods
from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.contract import Outcome
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Tensor
from r3cgan_tf.training.trainer import Inputs, Objective, Trainer


def _default_strategy() -> tf.distribute.Strategy:
    if len(tf.config.get_visible_devices("GPU")) > 1 and not tf.distribute.has_strategy():
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class TensorFlowDriver:
    def __init__(self, settings: Settings, task: Task, dtype: str, strategy: Any = None) -> None:
        self.strategy = strategy or _default_strategy()
        self.replicas = self.strategy.num_replicas_in_sync
        with self.strategy.scope():
            self.trainer = Trainer(
                methods.build(settings.per_replica(self.replicas), task), self, dtype
            )
        self.names: dict[int, list[str]] = {}
        # XLA is slower than oneDNN on a CPU, and cannot span replicas.
        xla = runtime.has_accelerator() and self.replicas == 1
        self._compiled = tf.function(self._step, autograph=False, jit_compile=xla)
        self._copies = [  # each variable, once for each local replica
            copy
            for variable in self.trainer.state().values()
            for copy in self.strategy.experimental_local_results(variable.value)
        ]
        self._before: list[Tensor] = []

    def replica(self) -> Tensor:
        return tf.distribute.get_replica_context().replica_id_in_sync_group

    def gradients(
        self, objective: Objective, teams: list[list[keras.Variable]]
    ) -> tuple[list[list[Tensor]], Outcome]:
        totals, outcome = objective()
        # Keras's optimizers sum gradients over replicas, and the losses are means.
        return [
            tf.gradients(total / self.replicas, [variable.value for variable in team])
            for total, team in zip(totals, teams, strict=True)
        ], outcome

    def step(self, inputs: Inputs, stage: int = 0) -> Tensor:
        logs, self._before = self._compiled(inputs, stage)
        return logs

    def undo(self) -> None:
        for copy, value in zip(self._copies, self._before, strict=True):
            copy.assign(value)

    def sync(self) -> None:
        """TensorFlow updates the variables in place."""

    def on_replicas(self, function: Callable[[Inputs], Any], inputs: Inputs) -> Any:
        """Runs `function` on each replica, with that replica's share of the batch."""

        @tf.autograph.experimental.do_not_convert
        def on_share(whole: Inputs) -> Any:
            if self.replicas == 1:
                return function(whole)
            shares = (tf.stack(tf.split(part, self.replicas))[self.replica()] for part in whole[:4])
            return function(Inputs._make([*shares, whole.step, whole.progress]))

        return self.strategy.run(on_share, (inputs,))

    def _step(self, inputs: Inputs, stage: int) -> tuple[Tensor, list[Tensor]]:
        # Nearly free: an assignment gives a variable a new buffer, and these keep the old ones.
        before = [copy.read_value() for copy in self._copies]
        logs = self.on_replicas(lambda share: self._replica_step(share, stage), inputs)
        return self.strategy.reduce("MEAN", logs, axis=None), before

    def _replica_step(self, inputs: Inputs, stage: int) -> Tensor:
        logs = self.trainer.train_step(inputs, stage)
        if self.replicas > 1 and self.trainer.non_trainable_weights:
            self._average_statistics()
        self.names[stage] = list(logs)
        return tf.stack(list(logs.values()))

    def _average_statistics(self) -> None:
        """Running statistics come from each replica's own images, and would drift apart."""
        statistics = self.trainer.non_trainable_weights
        values = [tf.identity(variable.value) for variable in statistics]
        means = tf.distribute.get_replica_context().all_reduce("MEAN", values)
        for variable, mean in zip(statistics, means, strict=True):
            variable.assign(mean)
