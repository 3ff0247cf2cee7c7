"""Label propagation (Iscen et al., 2019): labels spread over a graph of nearest features."""

import math

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import likeliest, with_known
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.memory import Latest
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor

_POWER, _LEFT_AFTER_A_HOP, _HOPS = 3, 0.99, 20


def spread(features: Tensor, labels: Tensor, neighbours: int) -> Tensor:
    """Each node's share of what reaches it from each class. `features` have unit length, or 0."""
    itself = ops.eye(labels.shape[0])
    likeness = ops.relu(ops.matmul(features, ops.transpose(features))) * (1 - itself)
    least = ops.top_k(likeness, min(neighbours, labels.shape[0]))[0][:, -1:]
    edges = ops.where(likeness >= least, likeness**_POWER, 0.0)
    edges = edges + ops.transpose(edges)
    scale = ops.rsqrt(ops.sum(edges, axis=1, keepdims=True) + 1e-12)
    # The graph has a chance sample of the labels, so each class is given the same say.
    reached = start = labels / ops.maximum(ops.sum(labels, axis=0), 1.0)
    for _ in range(_HOPS):
        reached = start + _LEFT_AFTER_A_HOP * scale * ops.matmul(edges, scale * reached)
    return (reached + 1e-12) / ops.sum(reached + 1e-12, axis=1, keepdims=True)


class LabelPropagation(WithClassifier):
    class Options(options.Consistent):
        graph_images: int = options.number(512, "Earlier ones, in the graph.", 1, 8192, shapes=True)
        neighbours: int = options.number(10, "The edges from each image in the graph.", 1, 1000)

    settings: Options

    defaults = {"ramp": 0.25}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.nodes = Latest("nodes", settings.graph_images, self.c.student.units + task.classes)
        self.followers.append(self.nodes)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, classes, count = self.settings, self.task.classes, batch.x_u.shape[0]
        seen = self.c.teacher(ops.concatenate([batch.x_u, batch.x_l]), training=True)
        known = ops.concatenate([batch.y_u, batch.y_l])
        nodes = self.nodes(ops.concatenate([known, ops.normalize(seen.features)], axis=1))
        belief = spread(nodes[:, classes:], nodes[:, :classes], s.neighbours)

        certainty = 1 + ops.sum(belief * ops.log(belief), axis=1)[:count] / math.log(classes)
        guesses = likeliest(belief)
        rarity = guesses.shape[0] / classes / ops.maximum(ops.sum(guesses, axis=0), 1.0)
        weighted = (certainty / (ops.max(certainty) + 1e-6))[:, None] * rarity * guesses[:count]
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, s, draws))
        cost = losses.cross_entropy(with_known(weighted, batch.y_u), said.logits)
        terms["unlabelled"] = self.ramp(progress) * s.unlabelled_weight * cost
        return Outcome({"classifier": terms}, {})


METHOD = LabelPropagation
