"""Triple-GAN (Li et al., 2017): one discriminator tells labelled pairs from G's and from C's."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Settings, Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods.contract import Batch, Outcome, Terms
from r3cgan_tf.methods.parts.discriminator import Discriminator
from r3cgan_tf.methods.parts.guesses import confidence_terms, likeliest
from r3cgan_tf.methods.parts.mean_classifier import Student, view
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.pairs import Pairs, joined
from r3cgan_tf.tensors import Draws, Tensor, dtype_of

_ALPHA = 0.5  # C's share of the made-up pairs


class TripleGAN(WithGenerator):
    defaults = {
        "r3_classifier": False,
        "label_gain": 0.9,
        "adversarial_weight": 0.01,
        "generated_weight": 0.03,
        "entropy_weight": 0.3,
        "balance_weight": 1,
    }

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.d = Discriminator(settings, task)
        self.players["discriminators"] = self.d.networks

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        self.c.keep_statistics(batch.x_u, draws)
        fake = self.g.batch(draws, dtype_of(batch.x_u))
        c, logits = self.classify(self.c, batch, fake, draws, progress)
        return self.contest(batch, fake, c, logits, draws, progress)

    def classify(
        self, c: Student, batch: Batch, fake: Pairs, draws: Draws, progress: Tensor
    ) -> tuple[Terms, Tensor]:
        """R_L, R_U and the pseudo discriminative loss R_P, and the logits of unlabelled images."""
        views = (view(x, self.settings, draws) for x in (batch.x_u, ops.stop_gradient(fake.x)))
        terms, (real, generated) = c.learn(batch, draws, *views)
        weight = self.ramp(progress) * self.settings.generated_weight
        terms["generated"] = weight * losses.cross_entropy(fake.y, generated.logits)
        return terms | confidence_terms(self, real.logits, progress), real.logits

    def contest(
        self, batch: Batch, fake: Pairs, c: Terms, logits: Tensor, draws: Draws, progress: Tensor
    ) -> Outcome:
        """The game of three players."""
        s, half = self.settings, batch.x_u.shape[0] // 2
        guessed = Pairs(batch.x_u, likeliest(logits))
        real = Pairs(batch.x_l, batch.y_l)
        if s.pseudo_pairs == "real":  # or D would memorise the few labelled images
            real = joined([real.first(half // 2), Pairs(guessed.x[half:], guessed.y[half:])])
        said = self.d.judge(draws, real=real, guessed=guessed.first(half), generated=fake)
        d = {
            "real": bce(1, said["real"]),
            "guessed": _ALPHA * bce(0, said["guessed"]),
            "generated": (1 - _ALPHA) * bce(0, said["generated"]),
        }
        confidence = ops.max(ops.softmax(logits[:half]), axis=1)
        adversarial = losses.classifier_adversarial(confidence, said["guessed"])
        c = c | {"adversarial": self.ramp(progress) * s.adversarial_weight * adversarial}
        g = {"adversarial": bce(1, said["generated"])}
        return Outcome({"generator": g, "classifier": c, "discriminators": d}, {})


METHOD = TripleGAN
