"""What the trainer asks of a method. A method knows no flags, files, optimizer or replica."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import options, registry
from r3cgan_tf.networks import variables
from r3cgan_tf.networks.average import Average
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor

Terms = dict[str, Tensor]  # weighted scalars, by the name that they are logged under


class Batch(NamedTuple):
    """Images in [-1, 1], in the dtype to compute in, and one-hot float32 labels."""

    x_l: Tensor
    y_l: Tensor
    x_u: Tensor  # drawn from all training images
    y_u: Tensor  # a row of zeros, unless that image happens to be labelled
    # Each image's int32 place among the training images; -1 where they come as a stream.
    rows_l: Tensor = None
    rows_u: Tensor = None


class Outcome(NamedTuple):
    losses: dict[str, Terms]  # by player
    metrics: dict[str, Tensor]  # scalars that are only logged


class Stage(NamedTuple):
    """A part of the run, with its own learning-rate schedule. Only its teams' players learn."""

    end: float  # as a share of the run
    play: Callable[[Batch, Draws, Tensor], Outcome]  # gets the progress of the stage
    teams: list[tuple[str, ...]]

    @property
    def players(self) -> list[str]:
        return [player for team in self.teams for player in team]


class Tuning(NamedTuple):
    """How one player learns."""

    rate: float  # at its peak
    momentum: float = 0.9
    decay: float = 0.0  # of its kernels
    schedule: Callable[[Tensor], Tensor] | None = None  # from progress to a share of the rate


class Composed:
    """A function of several networks, to be served as if it were one."""

    def __init__(self, function: Callable[..., Any], *networks: keras.Model) -> None:
        self.function = function
        self.weights = [variable for network in networks for variable in network.weights]

    def __call__(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


type Served = keras.Model | Composed


class Part:
    """Networks that belong together, with all of their state."""

    def __init__(self) -> None:
        # The networks that each player's optimizer updates.
        self.players: dict[str, list[keras.Model]] = {}
        # How each learns, unless it is called "classifier", "generator" or "discriminators".
        self.tunings: dict[str, Tuning] = {}
        # Networks that are saved, but that no optimizer touches: running statistics, say.
        self.followers: list[keras.Model] = []
        self.averages: list[Average] = []


class Method(Part):
    """Parts, and the losses of one batch."""

    # The settings that it reads. A subclass that declares none gets those of every method.
    Options: ClassVar[type[Settings]] = Settings
    # Values that it lays over any preset, and more that it lays over `cpu`. Typed ones win.
    defaults: ClassVar[dict[str, Any]] = {}
    cpu_defaults: ClassVar[dict[str, Any]] = {}

    settings: Any  # of its `Options`
    # What a trained model serves: x to a `Prediction`, and (z, one-hot label) to an image.
    classifier: Served
    generator: Served | None = None
    by_class = True  # if not, the generator's label has no columns
    collapse_remedy = "Train for longer."  # told to the user when samples hardly vary

    def __init_subclass__(cls) -> None:
        if "Options" not in vars(cls):
            asked_for = options.Criticised.options()  # a backbone changes what is served
            usual = {k: v for k, v in registry.all_options().items() if k not in asked_for}
            cls.Options = options.Shared.with_options(usual | cls.Options.options())
        if not cls.__module__.startswith(f"{__package__}."):
            registry.OUTSIDE[cls.__name__] = cls

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__()
        self.settings, self.task = settings, task

    def add[P: Part](self, part: P) -> P:
        """Takes on the part's players, followers and averages."""
        for player, networks in part.players.items():
            self.players.setdefault(player, []).extend(networks)
        self.tunings |= part.tunings
        self.followers += part.followers
        self.averages += part.averages
        return part

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """Every player's loss terms. `progress` goes from 0 to 1 over the run."""
        raise NotImplementedError

    def update_followers(self, step: Tensor) -> None:
        """Runs after the players' updates, and once with 0 before the first."""

    def stages(self) -> list[Stage]:
        return [Stage(1.0, self.play, self.teams())]

    def teams(self) -> list[tuple[str, ...]]:
        """Players that share a backward pass, over the sum of their terms with each name once.

        Players may team up only if a term that reaches another's weights is that player's too.
        """
        return [(player,) for player in self.players]

    def ramp(self, progress: Tensor) -> Tensor:
        """From 0 to 1 over the start of a stage, for terms that mislead an untrained network."""
        return ops.square(ops.minimum(1.0, progress / self.settings.ramp))

    def critic_features(self, x: Tensor) -> Tensor | None:
        """A row for each image, from the last hidden layer of a D that R3 can be used on."""
        return None

    def tuning(self, player: str) -> Tuning:
        s = self.settings
        if player in self.tunings:
            return self.tunings[player]
        if player == "classifier":
            return Tuning(s.classifier_lr, s.classifier_momentum, s.classifier_decay)
        if player == "generator":
            return Tuning(s.generator_lr, s.generator_momentum, s.gan_decay)
        if player == "discriminators":
            return Tuning(s.discriminator_lr, s.discriminator_momentum, s.gan_decay)
        raise UserError(f"The player {player!r} needs a Tuning in its method's `tunings`.")

    def stage_at(self, progress: float) -> tuple[int, float]:
        """The stage's number, and how much of it is done."""
        *starts, _ = edges = [0.0, *(stage.end for stage in self.stages())]
        index = sum(progress >= start for start in starts) - 1
        return index, (progress - edges[index]) / (edges[index + 1] - edges[index])

    def classifies_in(self, stage: int) -> bool:
        """Whether the classifier has begun to learn, once that stage has."""
        begun = self.stages()[: stage + 1]
        return "classifier" not in self.players or any("classifier" in s.players for s in begun)

    def generator_start(self) -> float:
        """The share of the run that goes by before the player called "generator" first learns."""
        starts = [0.0, *(stage.end for stage in self.stages())]
        return next((starts[i] for i, s in enumerate(self.stages()) if "generator" in s.players), 0)

    def networks(self) -> list[keras.Model]:
        owned = [network for networks in self.players.values() for network in networks]
        return [*owned, *self.followers, *(average.network for average in self.averages)]

    def variables(self) -> dict[str, keras.Variable]:
        """Every weight, by the name that it has in a checkpoint."""
        return variables.named(self.networks())

    def trainable(self, player: str) -> list[keras.Variable]:
        found = {id(v): v for network in self.players[player] for v in network.trainable_weights}
        return list(found.values())

    def follow(self, step: Tensor, learners: Collection[str]) -> None:
        """Moves the averages of what has just changed, in order, and then the followers."""
        changed = {id(network) for player in learners for network in self.players[player]}
        for average in self.averages:
            if id(average.live) in changed:
                average.update(step)
                changed.add(id(average.network))
        self.update_followers(step)

    def initialise(self) -> None:
        """Any other `keras.Model` keeps the weights that it came with."""
        rng = np.random.default_rng(self.settings.seed)
        for networks in self.players.values():
            for network in networks:
                if isinstance(network, Network):
                    network.initialise(rng)
        self.follow(0.0, self.players)
