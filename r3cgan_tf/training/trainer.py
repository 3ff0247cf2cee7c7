"""One training step of any method, for any backend."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import keras
from keras import ops

from r3cgan_tf.methods.contract import Batch, Method, Outcome
from r3cgan_tf.tensors import Draws, Tensor, to_unit
from r3cgan_tf.training import optimizers


class Inputs(NamedTuple):
    """A step's uint8 images, its int32 labels (-1 for none), and its place in the run."""

    x_l: Tensor
    y_l: Tensor
    x_u: Tensor
    y_u: Tensor
    step: Tensor
    progress: Tensor  # of the stage


# Returns one scalar for each team, and whatever else was computed on the way.
Objective = Callable[[], tuple[list[Tensor], Outcome]]


class Backend(Protocol):
    """What a step needs from TensorFlow or JAX."""

    def replica(self) -> Tensor: ...

    def gradients(
        self, objective: Objective, teams: list[list[keras.Variable]]
    ) -> tuple[list[list[Tensor]], Outcome]:
        """The gradient of each team's scalar for that team's variables, from one forward pass."""


class Trainer(keras.Model):
    def __init__(self, method: Method, backend: Backend, dtype: str) -> None:
        super().__init__(name="trainer", dtype="float32")
        self.method, self.backend, self.image_dtype = method, backend, dtype
        self.networks = method.networks()
        self.optimizers = {
            name: optimizers.build(method.settings, name, dtype) for name in method.players
        }
        for player, optimizer in self.optimizers.items():
            optimizer.build(method.trainable(player))
        self.built = True

    def state(self) -> dict[str, keras.Variable]:
        """All that a checkpoint holds."""
        return self.method.variables() | {
            f"optimizer/{player}/{index}": variable
            for player, optimizer in self.optimizers.items()
            for index, variable in enumerate(optimizer.variables)
        }

    def player_gradients(
        self, data: Inputs, stage: int = 0
    ) -> tuple[dict[str, list[Tensor]], Outcome]:
        method, (_, play, teams) = self.method, self.method.stages()[stage]
        batch = Batch(
            to_unit(data.x_l, self.image_dtype),
            ops.one_hot(data.y_l, method.task.classes),
            to_unit(data.x_u, self.image_dtype),
            ops.one_hot(data.y_u, method.task.classes),
        )

        def objective() -> tuple[list[Tensor], Outcome]:
            draws = Draws(method.settings.seed, data.step, self.backend.replica())
            outcome = play(batch, draws, data.progress)
            terms = [{k: v for p in team for k, v in outcome.losses[p].items()} for team in teams]
            return [sum(each.values()) for each in terms], outcome

        variables = [[v for player in team for v in method.trainable(player)] for team in teams]
        by_team, outcome = self.backend.gradients(objective, variables)
        flat = (gradient for gradients in by_team for gradient in gradients)
        return {
            p: [next(flat) for _ in method.trainable(p)] for team in teams for p in team
        }, outcome

    def train_step(self, data: Inputs, stage: int = 0) -> dict[str, Tensor]:
        """Updates all of the stage's players at once. Returns the scalars to log."""
        gradients, outcome = self.player_gradients(data, stage)
        # Loss terms come first, so that the first value that is not finite names the cause.
        logs = {f"{p}/{k}": v for p, terms in outcome.losses.items() for k, v in terms.items()}
        logs |= {f"metrics/{name}": value for name, value in outcome.metrics.items()}
        for player in gradients:
            optimizer = self.optimizers[player]
            rate = optimizers.learning_rate(self.method.settings, player, data.progress)
            optimizer.learning_rate = rate
            optimizer.apply(gradients[player], self.method.trainable(player))
            logs[f"learning_rate/{player}"] = rate
            squares = ops.stack([ops.sum(ops.square(each)) for each in gradients[player]])
            logs[f"gradient_norm/{player}"] = ops.sqrt(ops.sum(squares))
        self.method.update_followers(ops.cast(data.step, "float32"))
        return logs
