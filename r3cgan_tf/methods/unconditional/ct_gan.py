"""CT-GAN (Wei et al., 2018): feature matching, with a discriminator that is steady on real data."""

from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.feature_matching import FeatureMatching
from r3cgan_tf.methods.parts.two_players import TwoPlayers
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor

_HIDDEN_SHARE = 0.1  # of the gap in the last hidden layer, beside that in the answers


class CTGAN(TwoPlayers):
    class Options(options.FeatureMatching, options.Ramped):
        consistency_weight: float = options.number(3.0, "Of the gap between two real views.")
        slack: float = options.number(0.0, "A gap between views of up to this is free.")

    settings: Options

    defaults = {"ramp": 0.25, "jitter": 0.4}
    cpu_defaults = {"generator_lr": 0.03, "unlabelled_batch": 32}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.matching = self.add(FeatureMatching(settings, self.c.student.units))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, twice = self.settings, ops.concatenate([batch.x_u, batch.x_u])
        labelled, real, fake = self.judge(batch._replace(x_u=view(twice, s, draws)), draws)
        g, c = self.matching.terms(real, fake)
        answers, hidden = (
            ops.mean(ops.square(ops.subtract(*ops.split(x, 2))), axis=1)
            for x in (ops.softmax(real.logits), real.features)
        )
        gap = ops.mean(ops.relu(answers + _HIDDEN_SHARE * hidden - s.slack))
        c["consistency"] = self.ramp(progress) * s.consistency_weight * gap
        return Outcome({"generator": g, "classifier": labelled | c}, {})


METHOD = CTGAN
