"""The self-paced cross-task network (Wu et al., 2018): clusters say which guesses to learn."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import aligner, likeliest, with_known
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.dense import LinearHead
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Draws, Tensor

_DIMENSIONS, _SOFTNESS = 32, 0.1  # of the clustering stream, and of belonging to a cluster
_FIRST_SHARE, _ALL_BY = 0.3, 0.5  # of the images that are learnt; and of the run


class Clusters(Network):
    """The running mean of each class's points."""

    DECAY = 0.9

    def __init__(self, classes: int) -> None:
        super().__init__("clusters")
        shape = classes, _DIMENSIONS
        self.centres = self.add_weight(shape, "zeros", name="centres", trainable=False)

    def call(self, points: Tensor, labels: Tensor) -> Tensor:
        """Each point's mean square gap from each centre."""
        counts = ops.sum(labels, axis=0)[:, None]
        means = ops.matmul(ops.transpose(labels), points) / ops.maximum(counts, 1.0)
        follow(self.centres, means, ops.where(counts > 0, self.DECAY, 1.0))
        return losses.mean_square_gaps(points, ops.convert_to_tensor(self.centres))


class SPCTN(WithClassifier):
    class Options(options.Consistent, options.Paired, options.Aligned): ...

    settings: Options

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.stream = LinearHead("clustering", self.c.student.units, _DIMENSIONS)
        self.clusters, self.align = Clusters(task.classes), aligner(self)
        self.players["classifier"].append(self.stream)
        self.followers.append(self.clusters)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp = self.settings, self.ramp(progress)
        belief = self.align(self.c.teacher(batch.x_u, training=True).logits)
        guesses = likeliest(with_known(belief, batch.y_u))
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, s, draws))
        points = self.stream(said.features)
        terms["pairs"] = ramp * s.pair_weight * losses.contrastive(points, guesses)

        gaps = self.clusters(ops.stop_gradient(points), guesses)
        rank = ops.cast(ops.argsort(ops.argsort(ops.sum(guesses * gaps, axis=1))), "float32")
        pace = _FIRST_SHARE + (1 - _FIRST_SHARE) * progress / _ALL_BY
        easy = ops.cast(rank < pace * rank.shape[0], "float32")[:, None]
        weighted = easy * guesses * ops.softmax(-gaps / _SOFTNESS)
        terms["guesses"] = ramp * s.unlabelled_weight * losses.cross_entropy(weighted, said.logits)
        return Outcome({"classifier": terms}, {})


METHOD = SPCTN
