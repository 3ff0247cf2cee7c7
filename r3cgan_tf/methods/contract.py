"""What the trainer asks of a method. A method knows no flags, files, optimizer or replica."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor

Terms = dict[str, Tensor]  # weighted scalars, by the name that they are logged under


class Batch(NamedTuple):
    """Images in [-1, 1], in the dtype to compute in, and one-hot float32 labels."""

    x_l: Tensor
    y_l: Tensor
    x_u: Tensor  # drawn from all training images
    y_u: Tensor  # a row of zeros, unless that image happens to be labelled


class Outcome(NamedTuple):
    losses: dict[str, Terms]  # by player
    metrics: dict[str, Tensor]  # scalars that are only logged


class Stage(NamedTuple):
    """A part of the run, with its own learning-rate schedule. Only its teams' players learn."""

    end: float  # as a share of the run
    play: Callable[[Batch, Draws, Tensor], Outcome]  # gets the progress of the stage
    teams: list[tuple[str, ...]]


class Composed:
    """A function of several networks, to be served as if it were one."""

    def __init__(self, function: Callable[..., Any], *networks: Network) -> None:
        self.function = function
        self.weights = [variable for network in networks for variable in network.weights]

    def __call__(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


Served = Network | Composed


class Method:
    """Networks, the players that own them, and the losses of one batch."""

    # Settings that it lays over any preset, and more that it lays over `cpu`. Typed ones win.
    defaults: ClassVar[dict[str, Any]] = {}
    cpu_defaults: ClassVar[dict[str, Any]] = {}

    # The networks that each player's optimizer updates. A player is named after its role:
    # "generator", "classifier" or "discriminators".
    players: dict[str, list[Network]]
    # Networks that no optimizer touches: moving averages and running statistics.
    followers: list[Network]
    # What a trained model serves: x to a `Prediction`, and (z, one-hot label) to an image.
    classifier: Served
    generator: Served | None = None
    by_class = True  # if not, the generator's label has no columns
    collapse_remedy = "Train for longer."  # told to the user when samples hardly vary

    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings, self.task = settings, task
        self.followers = []

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """Every player's loss terms. `progress` goes from 0 to 1 over the run."""
        raise NotImplementedError

    def update_followers(self, step: Tensor) -> None:
        """Runs after the players' updates. At step 0 an average must become a copy."""

    def stages(self) -> list[Stage]:
        return [Stage(1.0, self.play, self.teams())]

    def stage_at(self, progress: float) -> tuple[int, float]:
        """The stage's number, and how much of it is done."""
        *starts, _ = edges = [0.0, *(stage.end for stage in self.stages())]
        index = sum(progress >= start for start in starts) - 1
        return index, (progress - edges[index]) / (edges[index + 1] - edges[index])

    def ramp(self, progress: Tensor) -> Tensor:
        """From 0 to 1 over the start of a stage, for terms that mislead an untrained network."""
        return ops.square(ops.minimum(1.0, progress / self.settings.ramp))

    def critic_features(self, x: Tensor) -> Tensor | None:
        """A row for each image, from the last hidden layer of a D that R3 can be used on."""
        return None

    def teams(self) -> list[tuple[str, ...]]:
        """Players that share a backward pass, over the sum of their terms with each name once.

        Players may team up only if a term that reaches another's weights is that player's too.
        """
        return [(player,) for player in self.players]

    def networks(self) -> list[Network]:
        return [network for owned in self.players.values() for network in owned] + self.followers

    def variables(self) -> dict[str, keras.Variable]:
        """Every variable, by the name that it has in a checkpoint."""
        return {
            f"{network.name}/{variable.path.removeprefix(network.name + '/')}": variable
            for network in self.networks()
            for variable in network.weights
        }

    def trainable(self, player: str) -> list[keras.Variable]:
        return [v for network in self.players[player] for v in network.trainable_weights]

    def initialise(self) -> None:
        rng = np.random.default_rng(self.settings.seed)
        for owned in self.players.values():
            for network in owned:
                network.initialise(rng)
        self.update_followers(0.0)
