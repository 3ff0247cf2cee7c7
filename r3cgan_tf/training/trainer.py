"""One training step of any method, for any backend."""

import contextlib
import dataclasses
from typing import Any, Self

import keras
from keras import ops

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.inference.predictor import classify, mirrors
from r3cgan_tf.methods import assembly, registry
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.networks import architecture, groups, variables
from r3cgan_tf.networks.given import added_losses
from r3cgan_tf.networks.layers import saveable
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Draws, Tensor, to_unit
from r3cgan_tf.training.drivers import Driver, Inputs
from r3cgan_tf.training.optimizers import PlayerOptimizer


def scope(strategy: Any) -> contextlib.AbstractContextManager[Any]:
    """In which to make a trainer. With no `strategy`, it gets every GPU."""
    if runtime.backend() == "jax":
        return contextlib.nullcontext()
    from r3cgan_tf.training.tensorflow_driver import default_strategy

    return (strategy or default_strategy()).scope()


def _new_driver() -> Driver:
    if runtime.backend() == "jax":
        from r3cgan_tf.training.jax_driver import JaxDriver

        return JaxDriver()
    from r3cgan_tf.training.tensorflow_driver import TensorFlowDriver

    return TensorFlowDriver()


@saveable
class Trainer(keras.Model):
    """A method's networks, with an optimizer for each player. Calling it classifies."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(name="trainer", dtype="float32")
        self.settings, self.driver = settings, _new_driver()
        self.image_dtype = runtime.training_dtype(settings.precision)
        self.method = method = assembly.build(settings.per_replica(self.driver.replicas), task)
        self.networks = method.networks()
        self.optimizers = {
            player: PlayerOptimizer(
                player, settings, method.tuning(player), groups.of_player(owned), self.image_dtype
            )
            for player, owned in method.players.items()
        }
        for player, optimizer in self.optimizers.items():
            optimizer.build(method.trainable(player))
        # Keras wants one optimizer, whose rate its TensorBoard callback shows.
        self.optimizer = self.optimizers.get("classifier") or next(iter(self.optimizers.values()))
        self.built = True
        self.driver.attach(self)

    def call(self, images: Tensor) -> Tensor:
        flip = mirrors(self.method.task, self.settings.flip)
        return classify(self.method.classifier, flip, images).probabilities

    def state(self) -> dict[str, keras.Variable]:
        """All that a checkpoint holds."""
        return self.method.variables() | {
            f"optimizer/{player}/{index}": variable
            for player, optimizer in self.optimizers.items()
            for index, variable in enumerate(optimizer.variables)
        }

    def train_step(self, data: Inputs, stage: int = 0) -> dict[str, Tensor]:
        """Updates all of the stage's players at once. Returns the scalars to log."""
        gradients, outcome = self.player_gradients(data, stage)
        # Loss terms come first, so that the first value that is not finite names the cause.
        logs = {f"{p}/{k}": v for p, terms in outcome.losses.items() for k, v in terms.items()}
        logs |= {f"metrics/{name}": value for name, value in outcome.metrics.items()}
        for player, own in gradients.items():
            if own:  # a player may be wholly frozen
                logs |= self.optimizers[player].learn(own, data.progress)
        self.method.follow(ops.cast(data.step, "float32"), gradients)
        return logs

    def player_gradients(
        self, data: Inputs, stage: int = 0
    ) -> tuple[dict[str, list[Tensor]], Outcome]:
        method, (_, play, teams) = self.method, self.method.stages()[stage]
        x_l, y_l, x_u, y_u, *rows = data.images
        batch = Batch(
            to_unit(x_l, self.image_dtype),
            ops.one_hot(y_l, method.task.classes),
            to_unit(x_u, self.image_dtype),
            ops.one_hot(y_u, method.task.classes),
            *rows,
        )
        weights = {player: method.trainable(player) for team in teams for player in team}

        def objective() -> tuple[list[Tensor], Outcome]:
            draws = Draws(method.settings.seed, data.step, self.driver.replica())
            variables.reseed(method.networks(), draws)
            with added_losses(method.players) as added:
                outcome = play(batch, draws, data.progress)
            for player, own in weights.items():
                penalties = [each.regularizer(each) for each in own if each.regularizer]
                if penalties := penalties + added[player]:
                    penalty = {f"{player}_penalty": sum(penalties)}
                    outcome.losses[player] = outcome.losses[player] | penalty
            terms = [{k: v for p in team for k, v in outcome.losses[p].items()} for team in teams]
            return [sum(each.values()) for each in terms], outcome

        by_team = [[each for player in team for each in weights[player]] for team in teams]
        found, outcome = self.driver.gradients(objective, by_team)
        flat = (gradient for gradients in found for gradient in gradients)
        return {player: [next(flat) for _ in own] for player, own in weights.items()}, outcome

    def get_config(self) -> dict[str, Any]:
        given = assembly.given_networks(self.method)
        return {
            "settings": self.settings.values(),
            "task": dataclasses.asdict(self.method.task),
            "given": {role: architecture.as_text(each.inner.model) for role, each in given.items()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        settings = registry.settings_class(config["settings"]["method"]).of(config["settings"])
        given = {role: architecture.maker(text, role) for role, text in config["given"].items()}
        return cls(dataclasses.replace(settings, given=given), Task.of(config["task"]))
