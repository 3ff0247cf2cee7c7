"""EnhancedTGAN (Wu et al., 2019): Triple-GAN, with two classifiers that learn from each other.

G matches each class's mean features, and its images must be classed as they were asked for.
"""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import Student, summed
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.methods.parts.referee import Referee, classify
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class ClassMeans(Network):
    """The L1 gap between each class's real and generated mean features, as moving averages."""

    DECAY = 0.9

    def __init__(self, classes: int, units: int) -> None:
        super().__init__("class_means")
        self.gap = self.add_weight((classes, units), "zeros", name="gap", trainable=False)

    def call(self, real: Pairs, fake: Pairs) -> Tensor:
        """Features with their labels. A class that either side lacks keeps its old gap."""
        counts = [ops.sum(each.y, axis=0)[:, None] for each in (real, fake)]
        wanted, made = (
            ops.matmul(ops.transpose(each.y), each.x) / ops.maximum(count, 1.0)
            for each, count in zip((real, fake), counts, strict=True)
        )
        rate = (1 - self.DECAY) * ops.minimum(counts[0] * counts[1], 1.0)
        gap = self.gap + rate * (made - wanted - self.gap)
        self.gap.assign(ops.stop_gradient(gap))
        return ops.mean(ops.abs(gap)) / (1 - self.DECAY)


class EnhancedTGAN(WithGenerator):
    class Options(
        options.Triple, options.Semantic, options.Matching, options.Unlabelled, options.Pretrainable
    ): ...

    settings: Options
    defaults = {
        "label_gain": 0.9,
        "adversarial_weight": 0.01,
        "generated_weight": 0.03,
        "entropy_weight": 0.3,
        "balance_weight": 1,
        "semantic_weight": 0.1,
        "feature_weight": 0.3,
        "unlabelled_weight": 3,
    }

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.d = self.add(Referee(settings, task))
        self.peer = self.add(Student(settings, task, "classifier2"))  # it is not served
        self.means = ClassMeans(task.classes, self.c.teacher.units)
        self.followers.append(self.means)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp = self.settings, self.ramp(progress)
        real = self.c.teacher(batch.x_l, training=True)
        fake = self.g.batch(draws, dtype_of(batch.x_u))
        (c, logits), (peers, peer_logits) = (
            classify(self, each, batch, fake, draws, progress) for each in (self.c, self.peer)
        )
        c = summed(c, peers)
        c["consensus"] = ramp * s.unlabelled_weight * losses.jensen_shannon(logits, peer_logits)
        terms = self.d.contest(batch, fake, logits, draws, ramp)
        seen = self.c.teacher(fake.x)
        gap = self.means(Pairs(real.features, batch.y_l), Pairs(seen.features, fake.y))
        terms["generator"] |= {
            "features": s.feature_weight * gap,
            "semantic": ramp * s.semantic_weight * losses.cross_entropy(fake.y, seen.logits),
        }
        return Outcome(terms | {"classifier": c | terms["classifier"]}, {})


METHOD = EnhancedTGAN
