"""What the variational autoencoders share. Costs are in nats, summed over the last axis."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.networks.dense import Perceptron
from r3cgan_tf.tensors import Draws, Tensor, flat

MAX_CLASSES_SUMMED = 10

_UNITS_PER_WIDTH = 8
_LOG_VARIANCE_BOUND = 10.0


class Gaussian(NamedTuple):
    mean: Tensor
    log_variance: Tensor

    @classmethod
    def of(cls, outputs: Tensor) -> "Gaussian":
        mean, spread = ops.split(outputs, 2, axis=-1)
        return cls(mean, _LOG_VARIANCE_BOUND * ops.tanh(spread / _LOG_VARIANCE_BOUND))

    def sample(self, draws: Draws) -> Tensor:
        """The labels of one image share their noise, so that chance favours none of them."""
        shape = (self.mean.shape[0], *[1] * (len(self.mean.shape) - 2), self.mean.shape[-1])
        return self.at(keras.random.normal(shape, seed=draws))

    def at(self, noise: Tensor) -> Tensor:
        """The sample that this standard normal noise stands for."""
        return self.mean + ops.exp(self.log_variance / 2) * noise

    def cost(self, x: Tensor) -> Tensor:
        """-log p(x)."""
        distance = ops.square(x - self.mean) * ops.exp(-self.log_variance)
        return ops.sum(distance + self.log_variance + math.log(2 * math.pi), axis=-1) / 2

    def divergence(self) -> Tensor:
        """KL, from the standard normal."""
        each = ops.square(self.mean) + ops.exp(self.log_variance) - self.log_variance - 1
        return ops.sum(each, axis=-1) / 2


def perceptron(name: str, s: options.Decoding, inputs: Sequence[int], outputs: int) -> Perceptron:
    return Perceptron(name, inputs, _UNITS_PER_WIDTH * s.generator_width, outputs)


def intensities(x: Tensor) -> Tensor:
    """Images as rows, from 0 to 1."""
    return (flat(x) + 1) / 2


def pixel_cost(logits: Tensor, x: Tensor) -> Tensor:
    """-log p(x), with each intensity as the mean of a Bernoulli variable."""
    return ops.sum(ops.softplus(logits) - x * logits, axis=-1)


def mean_image(logits: Tensor, task: Task) -> Tensor:
    return ops.reshape(ops.tanh(logits / 2), (-1, *task.shape))


# The negative bound on log p(x | y): rows [n, 1, d] and one-hot labels [n, k, classes] to [n, k].
Bound = Callable[[Tensor, Tensor, Draws], Tensor]


def labelled_cost(bound: Bound, x: Tensor, y: Tensor, draws: Draws) -> Tensor:
    """L in Kingma et al. (2014), without its constant p(y)."""
    return ops.mean(bound(x[:, None], y[:, None], draws))


def unlabelled_cost(bound: Bound, x: Tensor, logits: Tensor, task: Task, draws: Draws) -> Tensor:
    """Their U. Each class costs a pass, so of many, only the likeliest are summed over."""
    count = min(task.classes, MAX_CLASSES_SUMMED)
    y = ops.one_hot(ops.top_k(ops.stop_gradient(logits), count)[1], task.classes)
    log_q = ops.log_softmax(ops.sum(y * logits[:, None], axis=-1))
    log_prior = ops.sum(y * losses.log_shares(task.label_counts), axis=-1)
    costs = bound(x[:, None], y, draws) - log_prior + log_q
    return ops.mean(ops.sum(ops.exp(log_q) * costs, axis=1))


class LabelledAutoencoder:
    """q(z | x, y) and p(x | y, z). `cost` scores the decoder's `outputs` against x."""

    def __init__(
        self,
        s: options.Decoding,
        task: Task,
        inputs: int,
        outputs: int,
        cost: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        self.encoder = perceptron("labelled_encoder", s, (inputs, task.classes), 2 * s.latent)
        self.decoder = perceptron("labelled_decoder", s, (s.latent, task.classes), outputs)
        self.networks, self.cost = [self.encoder, self.decoder], cost

    def bound(self, x: Tensor, y: Tensor, draws: Draws, warmth: Tensor = 1.0) -> Tensor:
        q = Gaussian.of(self.encoder([x, y]))
        return self.cost(self.decoder([q.sample(draws), y]), x) + warmth * q.divergence()
