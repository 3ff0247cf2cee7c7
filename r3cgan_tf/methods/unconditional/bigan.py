"""BiGAN (Donahue et al., 2017): D judges (image, code) pairs, so an encoder learns to invert G.

A linear classifier then learns from the encoder's layers.
"""

from collections.abc import Sequence

from r3cgan_tf.config import Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.discriminator import Discriminator
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.methods.parts.probed import Probed
from r3cgan_tf.networks.classifiers import Classifier
from r3cgan_tf.networks.discriminators import JointHead
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class BiGAN(Probed):
    class Options(options.Probed, options.Encoding): ...

    settings: Options

    def __init__(self, settings: Options, task: Task) -> None:
        s = settings
        # The other methods' classifier, with an output for each number of z.
        self.encoder = Classifier("encoder", s.networks, task.shape, s.latent, s.classifier_width)
        super().__init__(s, task, self.encoder)
        width = 4 * s.discriminator_width
        self.d = Discriminator(s, task, lambda n: JointHead("d", n, s.latent, width, s.logit_scale))
        self.players["generator"].append(self.encoder)
        self.add(self.d)

    def maps(self, x: Tensor) -> Sequence[Tensor]:
        return self.encoder(x).maps

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        x = batch.x_u[: self.settings.generated_batch]
        z, no_label = self.g.noise(x.shape[0], draws), self.g.any_classes(x.shape[0], draws)
        encoded = Pairs(x, self.encoder(x, training=True).logits)
        generated = Pairs(self.g.images(z, no_label, dtype_of(x)), z)
        said = self.d.judge(draws, encoded=encoded, generated=generated)
        g = {"encoded": bce(0, said["encoded"]), "generated": bce(1, said["generated"])}
        d = {"encoded": bce(1, said["encoded"]), "generated": bce(0, said["generated"])}
        return Outcome({"generator": g, "discriminators": d}, {})


METHOD = BiGAN
