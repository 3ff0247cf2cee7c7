"""What the loop needs from a backend, and the choice of one."""

from typing import Any, Protocol

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.support import runtime
from r3cgan_tf.tensors import Tensor
from r3cgan_tf.training.trainer import Inputs, Trainer


class Driver(Protocol):
    trainer: Trainer
    replicas: int
    names: dict[int, list[str]]  # of the scalars that `step` returns, for each traced stage

    def step(self, inputs: Inputs, stage: int = 0) -> Tensor:
        """One compiled `train_step`. Its scalars come as one vector, so as one transfer."""

    def undo(self) -> None:
        """Puts every variable, on every replica, back to what it was before the last step."""

    def sync(self) -> None:
        """Makes the trainer's variables current."""


def build_driver(settings: Settings, task: Task, dtype: str, strategy: Any = None) -> Driver:
    if runtime.backend() == "jax":
        from r3cgan_tf.training.jax_driver import JaxDriver

        return JaxDriver(settings, task, dtype)
    from r3cgan_tf.training.tensorflow_driver import TensorFlowDriver

    return TensorFlowDriver(settings, task, dtype, strategy)
