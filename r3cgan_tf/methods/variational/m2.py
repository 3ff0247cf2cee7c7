"""M2 (Kingma et al., 2014): a variational autoencoder in which the class is a latent variable.

q(y | x) is the other methods' classifier. The encoder and the decoder are perceptrons, as in the
paper, because each unlabelled image passes through them once for each class.
"""

import math

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Outcome
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class M2(WithClassifier):
    class Options(options.Classifying, options.Decoding, options.Unlabelled, options.Ramped): ...

    settings: Options

    defaults = {
        "generator_lr": 0.002,
        "generator_momentum": 0.9,
        "labelled_weight": 30,
        "ramp": 0.4,
    }
    cpu_defaults = {"latent": 6, "generator_width": 16, "generator_lr": 0.005}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        pixels = math.prod(task.shape)
        self.vae = vae.LabelledAutoencoder(settings, task, pixels, pixels, vae.pixel_cost)
        self.players["generator"] = [*self.vae.networks]
        decoder = self.vae.decoder
        self.generator = Composed(lambda z, y: vae.mean_image(decoder([z, y]), task), decoder)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """The paper's J with its classification term, whose alpha is `labelled_weight`."""
        self.c.keep_statistics(batch.x_u, draws)
        c, (said,) = self.c.learn(batch, draws, view(batch.x_u, self.settings, draws))
        x_l, x_u = vae.intensities(batch.x_l), vae.intensities(batch.x_u)
        g = {
            "labelled_bound": vae.labelled_cost(self.vae.bound, x_l, batch.y_l, draws),
            "unlabelled_bound": vae.unlabelled_cost(
                self.vae.bound, x_u, said.logits, self.task, draws
            ),
        }
        # An untrained decoder prefers classes at random, so C heeds it only by degrees.
        weight = self.ramp(progress) * self.settings.unlabelled_weight
        c["unlabelled_bound"] = weight * g["unlabelled_bound"]
        return Outcome({"generator": g, "classifier": c}, {})


METHOD = M2
