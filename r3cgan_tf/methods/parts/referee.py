"""Triple-GAN's game: one discriminator tells labelled pairs from G's and from C's."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Method, Terms
from r3cgan_tf.methods.parts.discriminator import Discriminator
from r3cgan_tf.methods.parts.guesses import confidence_terms, likeliest
from r3cgan_tf.methods.parts.mean_classifier import Student
from r3cgan_tf.methods.parts.pairs import Pairs, joined
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor

_ALPHA = 0.5  # C's share of the made-up pairs


def classify(
    method: Method, c: Student, batch: Batch, fake: Pairs, draws: Draws, progress: Tensor
) -> tuple[Terms, Tensor]:
    """R_L, R_U and the pseudo discriminative loss R_P, and the logits of unlabelled images."""
    views = (view(x, method.settings, draws) for x in (batch.x_u, ops.stop_gradient(fake.x)))
    terms, (real, generated) = c.learn(batch, draws, *views)
    weight = method.ramp(progress) * method.settings.generated_weight
    terms["generated"] = weight * losses.cross_entropy(fake.y, generated.logits)
    return terms | confidence_terms(method, real.logits, progress), real.logits


class Referee(Discriminator):
    settings: options.Triple

    def contest(
        self, batch: Batch, fake: Pairs, logits: Tensor, draws: Draws, ramp: Tensor
    ) -> dict[str, Terms]:
        """Each player's adversarial terms. The `logits` are C's, of the unlabelled images."""
        s, half = self.settings, batch.x_u.shape[0] // 2
        guessed = Pairs(batch.x_u, likeliest(logits))
        real = Pairs(batch.x_l, batch.y_l)
        if s.pseudo_pairs == "real":  # or D would memorise the few labelled images
            real = joined([real.first(half // 2), Pairs(guessed.x[half:], guessed.y[half:])])
        said = self.judge(draws, real=real, guessed=guessed.first(half), generated=fake)
        d = {
            "real": bce(1, said["real"]),
            "guessed": _ALPHA * bce(0, said["guessed"]),
            "generated": (1 - _ALPHA) * bce(0, said["generated"]),
        }
        confidence = ops.max(ops.softmax(logits[:half]), axis=1)
        adversarial = losses.classifier_adversarial(confidence, said["guessed"])
        return {
            "generator": {"adversarial": bce(1, said["generated"])},
            "classifier": {"adversarial": ramp * s.adversarial_weight * adversarial},
            "discriminators": d,
        }
