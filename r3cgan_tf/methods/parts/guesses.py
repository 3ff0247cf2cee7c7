"""What is asked of a classifier's guesses at unlabelled images, and how they become labels."""

import keras
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods.contract import Method, Terms
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Tensor


def likeliest(scores: Tensor) -> Tensor:
    """One-hot labels, from logits or probabilities."""
    return ops.one_hot(ops.argmax(scores, axis=1), scores.shape[1])


def confident(belief: Tensor, threshold: float) -> Tensor:
    """One-hot labels, with a row of zeros where no probability reaches the threshold."""
    sure = ops.max(belief, axis=1, keepdims=True) >= threshold
    return likeliest(belief) * ops.cast(sure, "float32")


def confidence_terms(method: Method, logits: Tensor, progress: Tensor) -> Terms:
    """Guesses should each be sure, and together have the labelled class shares."""
    s, ramp = method.settings, method.ramp(progress)
    return {
        "entropy": ramp * s.entropy_weight * losses.entropy(logits),
        "balance": ramp * s.balance_weight * losses.imbalance(logits, method.task.label_counts),
    }


class Alignment(Network):
    """Keeps one class from swallowing its neighbours' pseudo-labels (Berthelot et al., 2020)."""

    DECAY = 0.98

    def __init__(self, task: Task, strength: float) -> None:
        super().__init__("alignment")
        self.strength = strength
        self.prior = losses.shares(task.label_counts)
        uniform = keras.initializers.Constant(1 / task.classes)
        self.usual = self.add_weight((task.classes,), uniform, name="usual", trainable=False)

    def call(self, logits: Tensor) -> Tensor:
        """Probabilities, lowered for classes that are predicted more than they are labelled."""
        if not self.strength:
            return ops.softmax(logits)
        follow(self.usual, ops.stop_gradient(ops.mean(ops.softmax(logits), axis=0)), self.DECAY)
        return ops.softmax(logits - self.strength * ops.log(self.usual / self.prior + 1e-6))
