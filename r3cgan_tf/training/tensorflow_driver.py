"""Runs the trainer under `tf.function`, in a `tf.distribute` strategy."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from r3cgan_tf.methods.contract import Outcome
from r3cgan_tf.networks.variables import local_statistics
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Tensor
from r3cgan_tf.training.drivers import Driver, Images, Inputs, Objective

if TYPE_CHECKING:
    from r3cgan_tf.training.trainer import Trainer


def default_strategy() -> tf.distribute.Strategy:
    if len(tf.config.get_visible_devices("GPU")) > 1 and not tf.distribute.has_strategy():
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class TensorFlowDriver(Driver):
    """For the strategy in whose scope it is made."""

    def __init__(self) -> None:
        super().__init__()
        # That pass can drop the order between a variable's read and its update, which then race.
        tf.config.optimizer.set_experimental_options({"dependency_optimization": False})
        self.strategy = tf.distribute.get_strategy()
        self.replicas = self.strategy.num_replicas_in_sync

    def attach(self, trainer: "Trainer") -> None:
        super().attach(trainer)
        xla = runtime.has_xla() and self.replicas == 1  # it cannot span replicas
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
        return [self._gradient(*each) for each in zip(totals, teams, strict=True)], outcome

    def _gradient(self, total: Tensor, team: list[keras.Variable]) -> list[Tensor]:
        """Dense, and zero for a weight that the loss does not reach, as under JAX."""
        # Keras's optimizers sum gradients over replicas, and the losses are means.
        found = tf.gradients(total / self.replicas, [variable.value for variable in team])
        return [
            tf.zeros(variable.shape) if gradient is None else tf.convert_to_tensor(gradient)
            for gradient, variable in zip(found, team, strict=True)
        ]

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
            shares = (
                tf.stack(tf.split(part, self.replicas))[self.replica()] for part in whole.images
            )
            return function(whole._replace(images=Images(*shares)))

        return self.strategy.run(on_share, (inputs,))

    def _step(self, inputs: Inputs, stage: int) -> tuple[Tensor, list[Tensor]]:
        # Nearly free: an assignment gives a variable a new buffer, and these keep the old ones.
        before = [copy.read_value() for copy in self._copies]
        logs = self.on_replicas(lambda share: self._replica_step(share, stage), inputs)
        return self.strategy.reduce("MEAN", logs, axis=None), before

    def _replica_step(self, inputs: Inputs, stage: int) -> Tensor:
        logs = self.trainer.train_step(inputs, stage)
        if self.replicas > 1:
            self._average_statistics()
        self.names[stage] = list(logs)
        return tf.stack(list(logs.values()))

    def _average_statistics(self) -> None:
        """Those that come from each replica's own images would drift apart."""
        networks = self.trainer.method.networks()
        if not (statistics := [v for network in networks for v in local_statistics(network)]):
            return
        values = [tf.identity(variable.value) for variable in statistics]
        means = tf.distribute.get_replica_context().all_reduce("MEAN", values)
        for variable, mean in zip(statistics, means, strict=True):
            variable.assign(mean)
