"""Triple-GAN (Li et al., 2017): one discriminator tells labelled pairs from G's and from C's."""

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.referee import Referee, classify
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class TripleGAN(WithGenerator):
    class Options(options.Triple, options.Pretrainable): ...

    settings: Options
    defaults = {
        "label_gain": 0.9,
        "adversarial_weight": 0.01,
        "generated_weight": 0.03,
        "entropy_weight": 0.3,
        "balance_weight": 1,
    }

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.d = self.add(Referee(settings, task))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        self.c.keep_statistics(batch.x_u, draws)
        fake = self.g.batch(draws, dtype_of(batch.x_u))
        c, logits = classify(self, self.c, batch, fake, draws, progress)
        terms = self.d.contest(batch, fake, logits, draws, self.ramp(progress))
        return Outcome(terms | {"classifier": c | terms["classifier"]}, {})


METHOD = TripleGAN
