"""Feature matching (Salimans et al., 2016): K + 1 classes, and G matches C's mean features."""

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.feature_matching import FeatureMatching
from r3cgan_tf.methods.parts.two_players import TwoPlayers
from r3cgan_tf.tensors import Draws, Tensor


class FMGAN(TwoPlayers):
    class Options(options.FeatureMatching): ...

    settings: Options
    cpu_defaults = {"generator_lr": 0.03}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.matching = self.add(FeatureMatching(settings, self.c.student.units))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        labelled, real, fake = self.judge(batch, draws)
        g, c = self.matching.terms(real, fake)
        return Outcome({"generator": g, "classifier": labelled | c}, {})


METHOD = FMGAN
