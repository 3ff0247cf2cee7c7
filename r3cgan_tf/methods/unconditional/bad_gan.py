"""Bad GAN (Dai et al., 2017): G fills the gaps between classes, and so pushes C's borders there.

The generator's entropy is the paper's pull-away term, and not its variational bound. The density is
a kernel estimate from the batch's real images in C's features, and not a pretrained PixelCNN++.
"""

from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.feature_matching import FeatureMatching
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.methods.parts.two_players import TwoPlayers
from r3cgan_tf.tensors import Draws, Tensor

_SPARSE_SHARE = 0.1  # of real images; samples may be as likely as these are
_FAR = 1e9


def pull_away(features: Tensor) -> Tensor:
    """The mean squared cosine between two different rows."""
    unit, count = ops.normalize(features, axis=1), features.shape[0]
    return (ops.sum(ops.square(ops.matmul(unit, ops.transpose(unit)))) - count) / (count**2 - count)


def excess_density(real: Tensor, fake: Tensor) -> Tensor:
    """How far the log density of samples is above epsilon, that of the sparsest real images."""
    real, count = ops.stop_gradient(real), real.shape[0]

    def distances(x: Tensor) -> Tensor:
        return ops.sum(ops.square(x[:, None] - real[None]), axis=-1)

    among_real = distances(real) + _FAR * ops.eye(count)
    bandwidth = ops.mean(ops.min(among_real, axis=1)) + 1e-6
    of_real = ops.logsumexp(-among_real / bandwidth, axis=1)
    epsilon = ops.sort(of_real)[int(_SPARSE_SHARE * count)]
    return ops.mean(ops.relu(ops.logsumexp(-distances(fake) / bandwidth, axis=1) - epsilon))


class BadGAN(TwoPlayers):
    class Options(options.FeatureMatching, options.Confident):
        pull_away_weight: float = options.number(0.5, "Of G's term for the entropy of samples.")
        density_weight: float = options.number(0.1, "Of G's term against samples in dense data.")

    settings: Options
    defaults = {"entropy_weight": 1, "balance_weight": 2}
    cpu_defaults = {"generator_lr": 0.03}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.matching = self.add(FeatureMatching(settings, self.c.student.units))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, (labelled, real, fake) = self.settings, self.judge(batch, draws)
        g, c = self.matching.terms(real, fake)
        g["pull_away"] = s.pull_away_weight * pull_away(fake.features)
        g["density"] = s.density_weight * excess_density(real.features, fake.features)
        c |= confidence_terms(self, real.logits, progress)
        return Outcome({"generator": g, "classifier": labelled | c}, {})


METHOD = BadGAN
