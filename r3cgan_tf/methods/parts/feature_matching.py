"""The game of Salimans et al. (2016): K + 1 classes, and G matches C's mean features."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Part, Terms
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.networks.layers import Dense, Network
from r3cgan_tf.tensors import Tensor


class MinibatchHead(Network):
    """Minibatch discrimination: a logit from how near an image is to the others of its batch."""

    KERNELS, SIZE = 32, 5

    def __init__(self, units: int) -> None:
        super().__init__("minibatch")
        self.project = Dense("project", (units, self.KERNELS * self.SIZE), bias=False, gain=0.3)
        self.score = Dense("score", (self.KERNELS, 1), bias=False)

    def call(self, features: Tensor) -> Tensor:
        rows = ops.reshape(self.project(features), (-1, self.KERNELS, self.SIZE))
        nearness = ops.exp(-ops.sum(ops.abs(rows[:, None] - rows[None]), axis=-1))
        # A mean over the others, since a sum would tell batches apart by their size.
        return self.score((ops.sum(nearness, axis=1) - 1) / (features.shape[0] - 1))[:, 0]


class FeatureMatching(Part):
    def __init__(self, settings: options.FeatureMatching, units: int) -> None:
        """`units` is the width of C's features."""
        super().__init__()
        self.settings = settings
        if settings.minibatch_discrimination:
            self.minibatch = MinibatchHead(units)
            self.players["classifier"] = [self.minibatch]

    def terms(self, real: Prediction, fake: Prediction) -> tuple[Terms, Terms]:
        """G's, and C's on images with no label."""
        s, verdict = self.settings, self._realness(fake)
        means = ops.stop_gradient(ops.mean(real.features, axis=0)), ops.mean(fake.features, axis=0)
        g = {"features": s.feature_weight * losses.mean_squared_error(*means)}
        if s.minibatch_discrimination:  # which G would not feel through the means
            g["adversarial"] = bce(1, verdict)
        c = {"real": bce(1, self._realness(real)), "generated": bce(0, verdict)}
        return g, {name: s.unlabelled_weight * term for name, term in c.items()}

    def _realness(self, said: Prediction) -> Tensor:
        """The last class has a logit of 0, or the minibatch's. The K served ones never see it."""
        last = self.minibatch(said.features) if self.settings.minibatch_discrimination else 0.0
        return ops.logsumexp(said.logits, axis=1) - last
