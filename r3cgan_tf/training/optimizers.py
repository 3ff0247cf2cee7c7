"""Each player's optimizer, with a rate for each group of its weights."""

import keras
from keras import ops

from r3cgan_tf.config import Settings
from r3cgan_tf.methods.contract import Tuning
from r3cgan_tf.networks.groups import Group
from r3cgan_tf.tensors import Tensor, orthogonalised

_WARM_UP = 0.02
_PAPER_RAMP_DOWN = 50 / 400


def _warming(progress: Tensor) -> Tensor:
    return 0.1 + progress / _WARM_UP


def schedule(kind: str, player: str, progress: Tensor) -> Tensor:
    """The share of its peak rate that a player has."""
    if kind == "linear":
        return ops.minimum(_warming(progress), 1 - progress)
    tail = ops.maximum(0.0, 1 - (1 - progress) / _PAPER_RAMP_DOWN)
    return ops.exp(-12.5 * ops.square(tail)) if player == "classifier" else 1 - tail


class PlayerOptimizer(keras.optimizers.Adam):
    """Adam; and under `muon`, orthogonalised Nesterov momentum for the groups that ask for it.

    Keras's own Muon has one rule for what a kernel is, and cannot iterate in bfloat16.
    """

    def __init__(
        self, player: str, settings: Settings, tuning: Tuning, groups: list[Group], dtype: str
    ) -> None:
        super().__init__(beta_1=tuning.momentum, beta_2=settings.beta_2, name=player)
        self._player, self._schedule, self._iteration_dtype = player, settings.schedule, dtype
        self._peak, self._decay, self._own_schedule = tuning.rate, tuning.decay, tuning.schedule
        self._muon = settings.optimizer == "muon"
        # Muon's rates are far too high for Adam. A player that has only Adam gets its own.
        held = self._muon and any(group.orthogonal for group in groups)
        slower = settings.head_lr / tuning.rate if held and tuning.rate > settings.head_lr else 1.0
        self._shares = {g.name: g.scale * (1.0 if g.orthogonal else slower) for g in groups}
        self._group_of = {id(each): group.name for group in groups for each in group.variables}
        self._orthogonal = {group.name for group in groups if group.orthogonal and self._muon}

    def learn(self, gradients: list[Tensor], progress: Tensor) -> dict[str, Tensor]:
        """Applies them. Returns their norm, and the rates: by group, if not the player's own."""
        if self._own_schedule:
            share = ops.minimum(_warming(progress), self._own_schedule(progress))
        else:
            share = schedule(self._schedule, self._player, progress)
        self.learning_rate = rate = self._peak * share
        self.apply(gradients)
        tag = f"learning_rate/{self._player}"
        logs = {tag if s == 1 else f"{tag}/{name}": rate * s for name, s in self._shares.items()}
        squares = ops.stack([ops.sum(ops.square(each)) for each in gradients])
        return logs | {f"gradient_norm/{self._player}": ops.sqrt(ops.sum(squares))}

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        group = self._group_of[id(self._trainable_variables[index])]
        rate = learning_rate * self._shares[group]
        if group not in self._orthogonal:
            if self._decay and not self._muon and len(variable.shape) > 1:
                self.assign_sub(variable, variable * self._decay * rate)
            super().update_step(gradient, variable, rate)
            return
        if self.beta_1:
            velocity = self.beta_1 * self._momentums[index] + gradient
            self.assign(self._momentums[index], velocity)
            gradient = gradient + self.beta_1 * velocity
        matrix = ops.reshape(gradient, (-1, gradient.shape[-1]))
        update = ops.reshape(orthogonalised(matrix, self._iteration_dtype), gradient.shape)
        step = rate * (0.2 * max(matrix.shape) ** 0.5)  # about the size of Adam's
        self.assign(variable, variable * (1 - rate * self._decay) - step * update)
