"""Loss terms, as pure functions of tensors. Results are float32."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from r3cgan_tf.tensors import Tensor, dtype_of


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """The mean over rows. A row of `targets` that sums to less than 1 counts that much less."""
    return -ops.mean(ops.sum(targets * ops.log_softmax(logits), axis=-1))


def binary_cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """-log D where the target is 1, -log(1 - D) where it is 0, and their blend in between."""
    return ops.mean(targets * ops.softplus(-logits) + (1 - targets) * ops.softplus(logits))


def hinge(targets: Tensor, logits: Tensor) -> Tensor:
    """How far logits fall short of 1 where the target is 1, and of -1 where it is 0."""
    return ops.mean(ops.relu(1 + (1 - 2 * targets) * logits))


def entropy(logits: Tensor) -> Tensor:
    return cross_entropy(ops.softmax(logits), logits)


def imbalance(logits: Tensor, counts: Sequence[int]) -> Tensor:
    """The KL divergence of a batch's mean prediction from the shares of these class counts."""
    mean = ops.mean(ops.softmax(logits), axis=0)
    return ops.sum(mean * (ops.log(mean + 1e-8) - log_shares(counts)))


def shares(counts: Sequence[int]) -> np.ndarray:
    return np.array(counts, np.float32) / sum(counts)


def log_shares(counts: Sequence[int]) -> np.ndarray:
    return np.log(shares(counts) + 1e-8)


def kl_divergence(target_logits: Tensor, logits: Tensor) -> Tensor:
    return cross_entropy(ops.softmax(target_logits), logits) - entropy(target_logits)


def jensen_shannon(a: Tensor, b: Tensor) -> Tensor:
    """Of two sets of logits."""
    mean = ops.logaddexp(ops.log_softmax(a), ops.log_softmax(b))
    return entropy(mean) - (entropy(a) + entropy(b)) / 2


def mean_square_gaps(a: Tensor, b: Tensor) -> Tensor:
    """From each row of `a` to each of `b`."""
    sizes = ops.sum(ops.square(a), axis=1)[:, None] + ops.sum(ops.square(b), axis=1)
    return ops.relu(sizes - 2 * ops.matmul(a, ops.transpose(b))) / a.shape[1]


def contrastive(points: Tensor, labels: Tensor) -> Tensor:
    """Over all pairs: those of one class belong together, and others at least 1 apart."""
    gaps, same = mean_square_gaps(points, points), ops.matmul(labels, ops.transpose(labels))
    return ops.mean(same * gaps + (1 - same) * ops.square(ops.relu(1 - ops.sqrt(gaps + 1e-8))))


def accuracy(targets: Tensor, logits: Tensor) -> Tensor:
    same = ops.equal(ops.argmax(targets, axis=1), ops.argmax(logits, axis=1))
    return ops.mean(ops.cast(same, "float32"))


def mean_squared_error(targets: Tensor, values: Tensor) -> Tensor:
    return ops.mean(ops.square(values - targets))


def classifier_adversarial(confidence: Tensor, *verdicts: Tensor) -> Tensor:
    """Eq. 9. The label is discrete, so C learns through its confidence alone."""
    reward = -sum(ops.softplus(logits) for logits in verdicts)
    return ops.mean(confidence * ops.stop_gradient(reward))


def within_class(labels: Tensor, share: float) -> Tensor:
    """The matrix that takes `share` of its class's mean from each row of a batch."""
    same = ops.matmul(labels, ops.transpose(labels))
    return ops.eye(labels.shape[0]) - share * same / ops.sum(same, axis=1, keepdims=True)


def moment_gap(real: Tensor, generated: Tensor, centring: Tensor) -> Tensor:
    """Generated less real second moments of two maps' channels, in units of the real ones."""

    def moments(x: Tensor) -> Tensor:
        rows = ops.matmul(ops.cast(centring, dtype_of(x)), ops.reshape(x, (x.shape[0], -1)))
        places = ops.reshape(rows, (-1, x.shape[-1]))
        return ops.cast(ops.matmul(ops.transpose(places), places), "float32") / places.shape[0]

    wanted = ops.stop_gradient(moments(real))
    unit = ops.rsqrt(ops.sum(wanted * ops.eye(wanted.shape[0]), axis=0) + 1e-6)
    return (moments(generated) - wanted) * (unit[:, None] * unit)
