"""Bad GAN (Dai et al., 2017): G fills the gaps between classes, and so pushes C's borders there.

The generator's entropy is the paper's pull-away term, and not its variational bound. The density is
a kernel estimate from the batch's real images in C's features, and not a pretrained PixelCNN++.
"""

from keras import ops

from r3cgan_tf.methods.contract import Terms
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.methods.unconditional.fm_gan import FeatureMatching
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Tensor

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


class BadGAN(FeatureMatching):
    defaults = FeatureMatching.defaults | {
        "entropy_weight": 1,
        "balance_weight": 2,
        "pull_away_weight": 0.5,
        "density_weight": 0.1,
    }

    def terms(self, real: Prediction, fake: Prediction, progress: Tensor) -> tuple[Terms, Terms]:
        s, (g, c) = self.settings, super().terms(real, fake, progress)
        g["pull_away"] = s.pull_away_weight * pull_away(fake.features)
        g["density"] = s.density_weight * excess_density(real.features, fake.features)
        return g, c | confidence_terms(self, real.logits, progress)


METHOD = BadGAN
