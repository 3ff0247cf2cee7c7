"""What is asked of a classifier's guesses at unlabelled images, and how they become labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods.contract import Method, Terms
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Tensor


def likeliest(scores: Tensor) -> Tensor:
    """One-hot labels, from logits or probabilities."""
    return ops.one_hot(ops.argmax(scores, axis=1), scores.shape[1])


class Guesses(NamedTuple):
    labels: Tensor  # one-hot
    confidence: Tensor

    @classmethod
    def of(cls, belief: Tensor) -> "Guesses":
        return cls(likeliest(belief), ops.max(belief, axis=1))

    def confident(self, threshold: float) -> Tensor:
        """The labels, with a row of zeros where the confidence is under the threshold."""
        return self.labels * ops.cast(self.confidence >= threshold, "float32")[:, None]


def sharpened(belief: Tensor, temperature: float) -> Tensor:
    return ops.softmax(ops.log(belief + 1e-12) / temperature)


def with_known(belief: Tensor, known: Tensor) -> Tensor:
    """The true label takes the place of a belief, in the rows that have one."""
    return ops.where(ops.any(known > 0, axis=1, keepdims=True), known, belief)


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
    # A gap is the log of a class's share over its share of the labels. Up to these, that of the
    # typical class, and that of any one, may come from C's errors alone.
    TYPICAL_GAP, LARGEST_GAP = 0.15, 0.35

    def __init__(self, classes: int, strength: float, free: bool = False) -> None:
        """If `free`, the pull fades as the images prove to have other shares than the labels."""
        super().__init__("alignment")
        self.strength, self.free = strength, free
        uniform = keras.initializers.Constant(1 / classes)
        self.usual = self.add_weight((classes,), uniform, name="usual", trainable=False)

    def call(self, logits: Tensor, *, counts: Sequence[int]) -> Tensor:
        """Probabilities, lowered for classes that are predicted more than their `counts` say."""
        if not self.strength:
            return ops.softmax(logits)
        follow(self.usual, ops.stop_gradient(ops.mean(ops.softmax(logits), axis=0)), self.DECAY)
        gaps = ops.log(self.usual / losses.shares(counts) + 1e-6)
        if self.free:
            skew = ops.maximum(ops.median(ops.abs(gaps)) / self.TYPICAL_GAP, 1.0)
            gaps = gaps / (skew**2 * (1 + (gaps / self.LARGEST_GAP) ** 4))
        return ops.softmax(logits - self.strength * gaps)


def aligner(method: Method) -> Callable[[Tensor], Tensor]:
    """Gives the method an `Alignment`. The function takes logits to aligned probabilities."""
    s = method.settings
    alignment = Alignment(method.task.classes, s.alignment, s.class_shares == "free")
    method.followers.append(alignment)
    return lambda logits: alignment(logits, counts=method.task.label_counts)
