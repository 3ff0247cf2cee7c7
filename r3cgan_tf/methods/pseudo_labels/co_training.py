"""Deep co-training (Qiao et al., 2018): two networks agree, and resist each other's attacks."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import likeliest, with_known
from r3cgan_tf.methods.parts.mean_classifier import Student, WithClassifier, summed
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks import kernels
from r3cgan_tf.tensors import Draws, Tensor


class CoTraining(WithClassifier):
    class Options(options.Consistent):
        difference_weight: float = options.number(0.5, "Of resisting the other's attacks.")
        attack_step: float = options.number(0.2, "Of an attack, for a pixel in [-1, 1].", high=2)

    settings: Options

    defaults = {"unlabelled_weight": 3, "ramp": 0.25, "jitter": 0.4}
    cpu_defaults = {"labelled_batch": 16, "unlabelled_batch": 32}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.peer = self.add(Student(settings, task, "classifier2"))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp, students = self.settings, self.ramp(progress), (self.c, self.peer)
        self.c.keep_statistics(batch.x_u, draws)
        views = [view(batch.x_u, s, draws) for _ in students]
        attacks = [self._attack(c, x, batch.y_u) for c, x in zip(students, views, strict=True)]
        first, (p1, resisted1) = self.c.learn(batch, draws, views[0], attacks[1])
        second, (p2, resisted2) = self.peer.learn(batch, draws, views[1], attacks[0])
        difference = sum(
            losses.cross_entropy(ops.stop_gradient(ops.softmax(p.logits)), resisted.logits)
            for p, resisted in ((p1, resisted2), (p2, resisted1))
        )
        terms = summed(first, second) | {
            "consensus": ramp * s.unlabelled_weight * losses.jensen_shannon(p1.logits, p2.logits),
            "difference": ramp * s.difference_weight * difference,
        }
        return Outcome({"classifier": terms}, {})

    def _attack(self, c: Student, x: Tensor, known: Tensor) -> Tensor:
        """One signed gradient step away from the true label, or else from the student's guess."""

        def cost(images: Tensor) -> Tensor:
            logits = c.student(images, training=True).logits
            return losses.cross_entropy(likeliest(with_known(logits, known)), logits)

        direction = ops.stop_gradient(ops.sign(kernels.gradient(cost, x)))
        return x + self.settings.attack_step * direction


METHOD = CoTraining
