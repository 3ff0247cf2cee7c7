"""Triangle-GAN (Gan et al., 2017): the game that R3-CGAN starts from, with no mixes or teacher.

Unlabelled images reach C only through the discriminators and G.
"""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts import discriminator_pair as triangle
from r3cgan_tf.methods.parts.guesses import Guesses, with_known
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.networks.discriminators import features
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class TriangleGAN(WithGenerator):
    class Options(options.Triangle, options.MixesForD, options.Pretrainable): ...

    settings: Options
    defaults = {
        "r3_discriminator": False,
        "pseudo_pairs": "fake",
        "shared_trunk": False,
        "label_gain": 0.6,
        "adversarial_weight": 0.01,
        "generated_weight": 0.1,
        "semantic_weight": 0.1,
    }

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.d = self.add(triangle.DiscriminatorPair(settings, task))

    def teams(self) -> list[tuple[str, ...]]:
        return triangle.teams(self.settings)

    def critic_features(self, x: Tensor) -> Tensor:
        return features(self.d.trunks[0], x)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp, x_u = self.settings, self.ramp(progress), batch.x_u
        pseudo_is_real = triangle.pseudo_is_real(s, self.task)
        self.c.teacher(x_u, draws=draws, training=True)  # for its batch norm
        belief = ops.softmax(self.c.student(x_u, draws=draws, training=True).logits)
        guesses = Guesses.of(with_known(belief, batch.y_u) if pseudo_is_real else belief)
        pseudo = Pairs(x_u, guesses.labels)
        generated = self.g.batch(draws, dtype_of(x_u), pseudo.y if pseudo_is_real else None)

        labelled = None if pseudo_is_real else Pairs(batch.x_l, batch.y_l)
        mixing = s if s.r3_discriminator else None
        g, d, verdicts = self.d.contest(labelled, pseudo, generated, draws, mixing)
        c, _ = self.c.learn(batch, draws)
        c["adversarial"] = ramp * s.adversarial_weight * verdicts.on_classifier(guesses)

        logits = self.c.student(generated.x, draws=draws, training=True).logits
        semantic = ramp * losses.cross_entropy(generated.y, logits)
        g["semantic"], c["semantic"] = s.semantic_weight * semantic, s.generated_weight * semantic
        terms = {"generator": g, "classifier": c, "discriminators": d}
        return Outcome(terms, triangle.watched(guesses, generated, logits))


METHOD = TriangleGAN
