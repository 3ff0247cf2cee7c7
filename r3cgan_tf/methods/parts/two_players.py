"""GANs whose discriminator is the classifier, and whose generator takes no label."""

from keras import ops

from r3cgan_tf import augment
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Method, Terms
from r3cgan_tf.methods.parts.mean_classifier import MeanClassifier
from r3cgan_tf.methods.parts.mean_generator import MeanGenerator
from r3cgan_tf.methods.parts.pairs import shown
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Draws, dtype_of

_STATISTICS_STRIDE = 3


class TwoPlayers(Method):
    """Starts a method off with `g` and `c`, and with C's pass over real and generated images."""

    Options = options.TwoPlayers
    by_class = False

    def __init__(self, settings: options.TwoPlayers, task: Task) -> None:
        super().__init__(settings, task)
        self.g = self.add(MeanGenerator(settings, task, self.by_class))
        self.c = self.add(MeanClassifier(settings, task))
        self.classifier, self.generator = self.c.teacher, self.g.average

    def judge(self, batch: Batch, draws: Draws) -> tuple[Terms, Prediction, Prediction]:
        """The labelled term, and what C says of real and of generated images.

        All are one batch: normalised apart, the two kinds would lose the difference of their means.
        """
        views = shown([batch.x_u, self.g.batch(draws, dtype_of(batch.x_u)).x], self.settings, draws)
        views = [augment.noisy(x, draws, self.settings.instance_noise) for x in views]
        like_the_students = ops.concatenate([batch.x_l, *views])[::_STATISTICS_STRIDE]
        self.c.teacher(like_the_students, draws=draws, training=True)
        terms, (real, fake) = self.c.learn(batch, draws, *views)
        return terms, real, fake
