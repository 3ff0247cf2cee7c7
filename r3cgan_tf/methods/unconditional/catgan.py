"""CatGAN (Springenberg, 2016): C is to be sure of real images, and unsure of generated ones."""

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.two_players import TwoPlayers
from r3cgan_tf.tensors import Draws, Tensor


class CatGAN(TwoPlayers):
    class Options(options.TwoPlayers, options.Ramped): ...

    settings: Options

    defaults = {"unlabelled_weight": 0.5}
    cpu_defaults = {"generator_lr": 0.02}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """With equal class shares, imbalance is a constant less the paper's marginal entropy."""
        c, real, fake = self.judge(batch, draws)
        weight = self.ramp(progress) * self.settings.unlabelled_weight
        doubt, counts = losses.entropy(fake.logits), self.task.label_counts
        c["balance"] = weight * losses.imbalance(real.logits, counts)
        c["real"], c["generated"] = weight * losses.entropy(real.logits), -weight * doubt
        g = {"entropy": doubt, "balance": losses.imbalance(fake.logits, counts)}
        return Outcome({"generator": g, "classifier": c}, {})


METHOD = CatGAN
