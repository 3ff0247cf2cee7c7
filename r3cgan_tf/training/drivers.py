"""What a step is given, and what it needs from a backend."""

import abc
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import keras
import numpy as np

from r3cgan_tf.errors import Diverged
from r3cgan_tf.methods.contract import Outcome
from r3cgan_tf.support.progress import tell
from r3cgan_tf.tensors import Tensor

if TYPE_CHECKING:
    from r3cgan_tf.training.trainer import Trainer

MAX_SKIPPED_STEPS = 10  # in a row


class Images(NamedTuple):
    """A step's uint8 images, with int32 labels and places in the data. -1 is none."""

    x_l: Tensor
    y_l: Tensor
    x_u: Tensor
    y_u: Tensor
    rows_l: Tensor
    rows_u: Tensor


class Inputs(NamedTuple):
    images: Images
    step: Tensor
    progress: Tensor  # of the stage


# Returns one scalar for each team, and whatever else was computed on the way.
Objective = Callable[[], tuple[list[Tensor], Outcome]]


class Driver(abc.ABC):
    """Compiles one trainer's `train_step`, and runs it."""

    replicas = 1

    def __init__(self) -> None:
        self.names: dict[int, list[str]] = {}  # of the scalars of `step`, for each traced stage
        self.skipped = 0  # steps in a row

    def attach(self, trainer: "Trainer") -> None:
        """Compiles afresh."""
        self.trainer, self.names = trainer, {}

    @abc.abstractmethod
    def replica(self) -> Tensor:
        """Its number, inside a step."""

    @abc.abstractmethod
    def gradients(
        self, objective: Objective, teams: list[list[keras.Variable]]
    ) -> tuple[list[list[Tensor]], Outcome]:
        """The gradient of each team's scalar for that team's variables, from one forward pass."""

    @abc.abstractmethod
    def step(self, inputs: Inputs, stage: int = 0) -> Tensor:
        """One compiled `train_step`. Its scalars come as one vector, so as one transfer."""

    @abc.abstractmethod
    def undo(self) -> None:
        """Puts every variable, on every replica, back to what it was before the last step."""

    @abc.abstractmethod
    def sync(self) -> None:
        """Makes the trainer's variables current."""

    def settle(self, scalars: Tensor, stage: int, step: int) -> dict[str, float] | None:
        """The scalars by name; or, if one is not finite, None, with the step undone.

        They are means over replicas, so all decide alike.
        """
        logs = dict(zip(self.names[stage], np.asarray(scalars).tolist(), strict=True))
        if not (bad := [name for name, value in logs.items() if not math.isfinite(value)]):
            self.skipped = 0
            return logs
        self.undo()
        self.skipped += 1
        if self.skipped >= MAX_SKIPPED_STEPS:
            raise Diverged(f"{bad[0]} is still not finite", step)
        if self.skipped == 1:
            tell(f"Skipped step {step:,}: {bad[0]} is not finite.")
        return None
