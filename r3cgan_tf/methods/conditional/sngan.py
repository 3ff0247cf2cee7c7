"""SN-GAN with label projection (Miyato et al., 2018; Miyato and Koyama, 2018).

It is fully supervised: only labelled images reach it. The classifier beside it is `supervised`'s,
and the two exchange nothing.
"""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.discriminator import Discriminator
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.pairs import Pairs, real_with_generated
from r3cgan_tf.networks.discriminators import features
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class SNGAN(WithGenerator):
    class Options(
        options.Classifying,
        options.GeneratingByClass,
        options.Discriminating,
        options.MixesForD,
        options.Pretrainable,
    ): ...

    settings: Options

    defaults = {
        "r3_classifier": True,
        "r3_discriminator": False,
        "label_gain": 0.6,
        "augment_discriminators": True,
    }
    cpu_defaults = {"generator_lr": 0.02}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.d = self.add(Discriminator(settings, task))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, real = self.settings, Pairs(batch.x_l, batch.y_l)
        fake = self.g.batch(draws, dtype_of(real.x), real.y)
        pairs = {"labelled": real, "generated": fake}
        targets: dict[str, Tensor] = {"labelled": 1, "generated": 0}
        if s.r3_discriminator:
            pairs["mixed"], targets["mixed"] = real_with_generated([real], fake, s, draws)
        said = self.d.judge(draws, **pairs)
        d = {name: losses.hinge(target, said[name]) for name, target in targets.items()}
        if s.r3_discriminator:  # a mix counts as much as a generated image
            d["mixed"] *= targets["mixed"].shape[0] / fake.x.shape[0]
        self.c.keep_statistics(real.x, draws)
        g, (c, _) = {"adversarial": -ops.mean(said["generated"])}, self.c.learn(batch, draws)
        return Outcome({"generator": g, "classifier": c, "discriminators": d}, {})

    def critic_features(self, x: Tensor) -> Tensor:
        return features(self.d.trunk, x)


METHOD = SNGAN
