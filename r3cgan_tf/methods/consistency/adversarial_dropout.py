"""Virtual adversarial dropout (Park et al., 2018): losing the worst few units must not matter."""

import dataclasses
import math

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import (
    confidence_terms,
)
from r3cgan_tf.methods.parts.mean_classifier import (
    WithClassifier,
)
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class AdversarialDropout(WithClassifier):
    class Options(options.Consistent, options.Confident):
        dropped_share: float = options.number(0.05, "Of the last hidden layer.", high=0.5)

    settings: Options

    defaults = {"entropy_weight": 0.3, "balance_weight": 1, "ramp": 0.25, "jitter": 0.4}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(dataclasses.replace(settings, given={}), task)  # it needs C's last layer

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, head = self.settings, self.c.student.head
        clean = self.c.weak_guess(batch.x_u, draws)
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, s, draws))

        # The divergence's gradient for the mask, in closed form since the head is linear.
        error = ops.softmax(said.logits) - ops.softmax(clean)
        harm = -said.features * ops.matmul(error, ops.transpose(head.kernel))
        count = min(math.ceil(s.dropped_share * harm.shape[1]), harm.shape[1] - 1)
        limit = ops.relu(ops.top_k(ops.stop_gradient(harm), count + 1)[0][:, -1:])
        kept = ops.cast(harm <= limit, "float32")
        dropped = head(said.features * kept / ops.mean(kept, axis=1, keepdims=True))

        weight = self.ramp(progress) * s.unlabelled_weight
        terms["consistency"] = weight * losses.kl_divergence(clean, dropped)
        return Outcome({"classifier": terms | confidence_terms(self, said.logits, progress)}, {})


METHOD = AdversarialDropout
