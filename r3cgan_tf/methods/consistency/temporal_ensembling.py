"""Temporal ensembling (Laine and Aila, 2017): agree with the answers of earlier epochs."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import (
    WithClassifier,
)
from r3cgan_tf.methods.parts.memory import Memory
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor

_MOST_REMEMBERED = 50_000_000  # images times classes, since each step copies them all


class TemporalEnsembling(WithClassifier):
    class Options(options.Consistent):
        ensemble_decay: float = options.number(0.6, "Of an image's earlier answers.", high=0.999)

    settings: Options

    defaults = {"unlabelled_weight": 8, "ramp": 0.6}
    # Minutes give few epochs, and the first ones' answers are poor.
    cpu_defaults = {"ensemble_decay": 0.3, "labelled_batch": 16, "unlabelled_batch": 112}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        if task.images * task.classes > _MOST_REMEMBERED:
            raise UserError(
                f"temporal_ensembling is limited to {_MOST_REMEMBERED:,} images times classes. "
                "--method=mean_teacher has no such limit."
            )
        self.answers = Memory("ensemble", task.images, task.classes)
        self.followers.append(self.answers)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ensemble = self.settings, self.answers.read(batch.rows_u)
        self.c.keep_statistics(batch.x_u, draws)
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, s, draws))
        belief = ops.softmax(said.logits)
        # The sum is the paper's correction for the start at 0. An unseen image has no target.
        mass = ops.sum(ensemble, axis=1, keepdims=True)
        targets = ops.where(mass > 0, ensemble / (mass + 1e-12), ops.stop_gradient(belief))
        gap = losses.mean_squared_error(targets, belief)
        terms["consistency"] = self.ramp(progress) * s.unlabelled_weight * gap
        self.answers.write(batch.rows_u, belief + s.ensemble_decay * (ensemble - belief))
        return Outcome({"classifier": terms}, {})


METHOD = TemporalEnsembling
