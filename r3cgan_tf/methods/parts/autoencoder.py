"""M1 of Kingma et al. (2014): a variational autoencoder, and a classifier on its codes."""

import math

from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Outcome, Part, Terms
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.methods.parts.mean_classifier import labelled_term
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Draws, Tensor


class Autoencoder(Part):
    def __init__(self, settings: options.Autoencoding, task: Task, code: int) -> None:
        """`code` is the length of z."""
        super().__init__()
        self.settings, self.task, pixels = settings, task, math.prod(task.shape)
        self.encoder = vae.perceptron("encoder", settings, [pixels], 2 * code)
        self.decoder = vae.perceptron("decoder", settings, [code], pixels)
        self.head = vae.perceptron("classifier", settings, [code], task.classes)
        self.players = {"generator": [self.encoder, self.decoder], "classifier": [self.head]}
        self.classifier = Composed(self._classify, self.encoder, self.head)

    def encode(self, x: Tensor) -> vae.Gaussian:
        return vae.Gaussian.of(self.encoder([vae.intensities(x)]))

    def image(self, z: Tensor) -> Tensor:
        return vae.mean_image(self.decoder([z]), self.task)

    def pretrain(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """The negative evidence lower bound."""
        q = self.encode(batch.x_u)
        pixels = vae.pixel_cost(self.decoder([q.sample(draws)]), vae.intensities(batch.x_u))
        terms = {"pixels": ops.mean(pixels), "divergence": ops.mean(q.divergence())}
        return Outcome({"generator": terms}, {})

    def learn(self, batch: Batch, draws: Draws) -> tuple[Terms, Tensor, Tensor]:
        """The labelled term, and the codes of the labelled and of the unlabelled images."""
        z_l = self.encode(view(batch.x_l, self.settings, draws)).sample(draws)
        terms = labelled_term(self.settings, batch.y_l, self.head([z_l]))
        return terms, z_l, self.encode(batch.x_u).sample(draws)

    def _classify(self, x: Tensor) -> Prediction:
        z = self.encode(x).mean
        return Prediction(self.head([z]), z)
