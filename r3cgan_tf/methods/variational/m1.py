"""M1 (Kingma et al., 2014): a variational autoencoder with no labels, then a classifier on z.

The paper's classifier is a transductive SVM. This one is a perceptron, which the entropy of its
guesses keeps away from unlabelled images in the same way.
"""

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Method, Outcome, Stage
from r3cgan_tf.methods.parts.autoencoder import Autoencoder
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.tensors import Draws, Tensor


class M1(Method):
    class Options(options.Autoencoding): ...

    settings: Options
    defaults = {
        "generator_lr": 0.002,
        "generator_momentum": 0.9,
        "pretraining": 0.85,
        "entropy_weight": 1,
        "balance_weight": 3,
    }
    cpu_defaults = {
        "latent": 12,
        "generator_width": 48,
        "unlabelled_batch": 128,
        "shift": 0.03,
        "classifier_lr": 0.005,
    }
    by_class = False

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.m1 = self.add(Autoencoder(settings, task, settings.latent))
        self.classifier = self.m1.classifier
        self.generator = Composed(lambda z, _: self.m1.image(z), self.m1.decoder)

    def stages(self) -> list[Stage]:
        return [
            Stage(self.settings.pretraining, self.m1.pretrain, [("generator",)]),
            Stage(1.0, self.learn_classes, [("classifier",)]),
        ]

    def learn_classes(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        terms, _, z_u = self.m1.learn(batch, draws)
        terms |= confidence_terms(self, self.m1.head([z_u]), progress)
        return Outcome({"classifier": terms}, {})


METHOD = M1
