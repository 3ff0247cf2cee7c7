"""M1 (Kingma et al., 2014): a variational autoencoder with no labels, then a classifier on z.

The paper's classifier is a transductive SVM. This one is a perceptron, which the entropy of its
guesses keeps away from unlabelled images in the same way.
"""

import math

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.contract import Batch, Composed, Method, Outcome, Stage, Terms
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.methods.parts.mean_classifier import view
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Draws, Tensor


class M1(Method):
    defaults = {
        "generator_lr": 0.002,
        "generator_momentum": 0.9,
        "pretraining": 0.85,
        "entropy_weight": 1,
        "balance_weight": 3,
    }
    cpu_defaults = {"latent": 12, "generator_width": 48, "unlabelled_batch": 128, "shift": 0.03}
    by_class = False

    def __init__(self, settings: Settings, task: Task, code: int = 0) -> None:
        """`code` is the length of z, if it is not `latent`."""
        super().__init__(settings, task)
        s, pixels, code = settings, math.prod(task.shape), code or settings.latent
        self.encoder = vae.perceptron("encoder", s, [pixels], 2 * code)
        self.decoder = vae.perceptron("decoder", s, [code], pixels)
        self.head = vae.perceptron("classifier", s, [code], task.classes)
        self.players = {"generator": [self.encoder, self.decoder], "classifier": [self.head]}
        self.classifier = Composed(self._classify, self.encoder, self.head)
        self.generator = Composed(lambda z, _: self.image(z), self.decoder)

    def stages(self) -> list[Stage]:
        return [
            Stage(self.settings.pretraining, self.play, [("generator",)]),
            Stage(1.0, self.learn_classes, [("classifier",)]),
        ]

    def encode(self, x: Tensor) -> vae.Gaussian:
        return vae.Gaussian.of(self.encoder([vae.intensities(x)]))

    def image(self, z: Tensor) -> Tensor:
        return vae.mean_image(self.decoder([z]), self.task)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """The negative evidence lower bound."""
        q = self.encode(batch.x_u)
        pixels = vae.pixel_cost(self.decoder([q.sample(draws)]), vae.intensities(batch.x_u))
        terms = {"pixels": ops.mean(pixels), "divergence": ops.mean(q.divergence())}
        return Outcome({"generator": terms}, {})

    def learn_classes(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        z_l = self.encode(view(batch.x_l, self.settings, draws)).sample(draws)
        labelled = self.settings.labelled_weight * losses.cross_entropy(batch.y_l, self.head([z_l]))
        z_u = self.encode(batch.x_u).sample(draws)
        others = self.terms_on_codes(z_l, batch.y_l, z_u, self.head([z_u]), draws, progress)
        return Outcome({"classifier": {"labelled": labelled} | others}, {})

    def terms_on_codes(
        self, z_l: Tensor, y_l: Tensor, z_u: Tensor, logits: Tensor, draws: Draws, progress: Tensor
    ) -> Terms:
        """`logits` are the classifier's for `z_u`."""
        return confidence_terms(self, logits, progress)

    def _classify(self, x: Tensor) -> Prediction:
        z = self.encode(x).mean
        return Prediction(self.head([z]), z)


METHOD = M1
