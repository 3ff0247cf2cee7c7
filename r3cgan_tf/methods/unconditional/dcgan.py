"""DCGAN (Radford et al., 2016): a GAN with no labels, then a linear classifier on D's layers."""

from r3cgan_tf.config import Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.discriminator import Discriminator
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.methods.parts.probed import Probed
from r3cgan_tf.networks.discriminators import PlainHead
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class DCGAN(Probed):
    class Options(options.Probed): ...

    settings: Options

    def __init__(self, settings: Options, task: Task) -> None:
        self.d = Discriminator(settings, task, lambda n: PlainHead("d", n, settings.logit_scale))
        super().__init__(settings, task, self.d.trunk)
        self.add(self.d)

    def maps(self, x: Tensor) -> list[Tensor]:
        return self.d.trunk([x], frozen=True)[0]

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        fake = self.g.batch(draws, dtype_of(batch.x_u))
        said = self.d.judge(draws, real=Pairs(batch.x_u, None), generated=fake)
        g = {"adversarial": bce(1, said["generated"])}
        d = {"real": bce(1, said["real"]), "generated": bce(0, said["generated"])}
        return Outcome({"generator": g, "discriminators": d}, {})


METHOD = DCGAN
