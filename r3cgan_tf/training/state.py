"""Moves a trainer's variables to and from checkpoints, and from the chief to other workers."""

import numpy as np

from r3cgan_tf.backbones import study
from r3cgan_tf.errors import Diverged
from r3cgan_tf.methods.parts.memory import TABLE
from r3cgan_tf.networks.variables import restore
from r3cgan_tf.runs.folder import Checkpoint, Position, RunFolder
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training.drivers import Driver
from r3cgan_tf.training.job import Job
from r3cgan_tf.trust.appraisal import Appraisal


class State:
    def __init__(self, driver: Driver, job: Job) -> None:
        self.driver, self.cluster, self.folder = driver, job.cluster, RunFolder(job.run_dir)
        self.variables, self.appraisal = driver.trainer.state(), Appraisal()

    def restore(self, old_weights: Checkpoint | None) -> Position:
        """From the newest checkpoint; with none, from `old_weights` or from the seed."""
        method, position = self.driver.trainer.method, Position()
        if self.cluster.is_chief:
            if checkpoint := self.folder.latest():
                restore(method.networks(), self.variables, checkpoint.arrays)
                position, self.appraisal = checkpoint.position, Appraisal.of(checkpoint.arrays)
                tell(f"Resuming from step {position.step:,}.")
            elif old_weights:
                kept = {k: v for k, v in method.variables().items() if not k.startswith(TABLE)}
                restore(method.networks(), kept, old_weights.arrays)
            else:
                method.initialise()
                study.load_weights(method)
        return self.share(position)

    def save(self, position: Position) -> None:
        arrays = self._arrays()
        if bad := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            raise Diverged(f"{bad[0]} is not finite", position.step)
        if self.cluster.is_chief:
            self.folder.save(Checkpoint(position, arrays | self.appraisal.arrays()))

    def _arrays(self) -> dict[str, np.ndarray]:
        self.driver.sync()
        return {name: np.asarray(variable.numpy()) for name, variable in self.variables.items()}

    def share(self, position: Position) -> Position:
        """Gives every worker the chief's variables and position."""
        if self.cluster.workers == 1:
            return position
        arrays = self._arrays()
        flat = self.cluster.from_chief(np.concatenate([a.ravel() for a in arrays.values()]))
        parts = np.split(flat, np.cumsum([array.size for array in arrays.values()]))
        pairs = zip(arrays.items(), parts, strict=False)
        shared = {name: part.reshape(own.shape).astype(own.dtype) for (name, own), part in pairs}
        restore(self.driver.trainer.method.networks(), self.variables, shared)
        return Position.of(self.cluster.from_chief(position).tolist())
