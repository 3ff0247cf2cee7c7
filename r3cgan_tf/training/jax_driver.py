"""Runs the trainer under `jax.jit`, on one device."""

from itertools import chain
from typing import TYPE_CHECKING, Any

import jax
import keras

from r3cgan_tf.methods.contract import Outcome
from r3cgan_tf.tensors import Tensor
from r3cgan_tf.training.drivers import Driver, Inputs, Objective

if TYPE_CHECKING:
    from r3cgan_tf.training.trainer import Trainer


class JaxDriver(Driver):
    def attach(self, trainer: "Trainer") -> None:
        super().attach(trainer)
        self._variables = list(trainer.state().values())
        self._values: list[Tensor] | None = None  # the state, while it is out of the variables
        self._before: list[Tensor] = []
        # A new function each time, or JAX would find what it traced for the last one.
        self._compiled = jax.jit(lambda *inputs: self._pure_step(*inputs), static_argnums=2)

    def replica(self) -> Tensor:
        return 0

    def gradients(
        self, objective: Objective, teams: list[list[keras.Variable]]
    ) -> tuple[list[list[Tensor]], Outcome]:
        state = [(variable, variable.value) for variable in self._variables]
        statistics = [v for v in self.trainer.method.variables().values() if not v.trainable]

        def forward(values: list[list[Tensor]]) -> tuple[list[Tensor], Any]:
            weights = zip(chain(*teams), chain(*values), strict=True)
            with keras.StatelessScope([*state, *weights]) as scope:
                totals, outcome = objective()
            return totals, (outcome, [scope.get_current_value(each) for each in statistics])

        values = [[variable.value for variable in team] for team in teams]
        _, linear, (outcome, updated) = jax.linearize(forward, values, has_aux=True)
        for variable, value in zip(statistics, updated, strict=True):
            variable.assign(value)
        # One output at a time, so that XLA drops the paths that belong to the other teams.
        backward = [
            jax.linear_transpose(lambda v, i=i: linear(v)[i], values) for i in range(len(teams))
        ]
        return [pull(1.0)[0][i] for i, pull in enumerate(backward)], outcome

    def step(self, inputs: Inputs, stage: int = 0) -> Tensor:
        self._before = self._values or [variable.value for variable in self._variables]
        self._values, logs = self._compiled(self._before, inputs, stage)
        return logs

    def undo(self) -> None:
        self._values = self._before

    def sync(self) -> None:
        """Puts the state back into the variables."""
        if self._values:
            for variable, value in zip(self._variables, self._values, strict=True):
                variable.assign(value)
            self._values = None

    def _pure_step(
        self, values: list[Tensor], inputs: Inputs, stage: int
    ) -> tuple[list[Tensor], Tensor]:
        with keras.StatelessScope(list(zip(self._variables, values, strict=True))) as scope:
            logs = self.trainer.train_step(inputs, stage)
        self.names[stage] = list(logs)
        state = [scope.get_current_value(variable) for variable in self._variables]
        return state, keras.ops.stack(list(logs.values()))
