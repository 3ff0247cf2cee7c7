"""R3-CGAN (Liu et al., CVPR 2020): the game in paper_game.py, and a faster one.

Each of the fast game's departures is an option, and docs/method.md says what it buys. With a
pretrained critic, photo_game.py is played in place of both.
"""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.conditional import paper_game
from r3cgan_tf.methods.contract import Batch, Outcome, Stage, Terms
from r3cgan_tf.methods.parts import discriminator_pair as triangle
from r3cgan_tf.methods.parts.guesses import Guesses, aligner, with_known
from r3cgan_tf.methods.parts.mean_classifier import labelled_term
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.moments import MomentCritic
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.methods.parts.views import strong_view, view
from r3cgan_tf.networks.discriminators import features
from r3cgan_tf.tensors import Draws, Tensor, dtype_of

_MANY_LABELS = 1000  # the game itself learns fewer in its first few hundred steps
_STEPS_PER_LABEL = 0.5  # of a head start: 16 passes, in batches of 32
_STEPS_PER_MINUTE = 2000  # of a head start, on two cores


class R3CGAN(WithGenerator):
    class Options(options.Paper, options.PseudoLabels, options.Moments, options.Criticised):
        unlabelled_target: str = options.choice("What the teacher gives C.", "features", "labels")
        distorted_share: float = options.number(
            0.0, "The last part of the run, in which C gets strong views in place of mixes.", high=1
        )
        head_start: float = options.number(
            0.0, "The most of a run from scratch in which C first learns many labels alone.", 0, 0.9
        )

    settings: Options
    defaults = {"r3_classifier": True}
    cpu_defaults = {"semantic_weight": 1.0}
    collapse_remedy = "Train for longer, or with a higher --moment_weight."

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.d = self.add(triangle.DiscriminatorPair(settings, task))
        self.align = aligner(self)
        self.c_moments = MomentCritic("c_moments", self.c.teacher.map_channels)
        self.d_moments = MomentCritic("d_moments", self.d.trunks[0].map_channels)
        self.followers += [self.c_moments, self.d_moments]

    def teams(self) -> list[tuple[str, ...]]:
        return triangle.teams(self.settings)

    def stages(self) -> list[Stage]:
        share = self._head_start()
        first = [Stage(share, self.learn_labels, [("classifier",)])] if share else []
        return [*first, *super().stages()]

    def _head_start(self) -> float:
        s, labels = self.settings, sum(self.task.label_counts)
        if not s.head_start or labels < _MANY_LABELS:
            return 0.0
        steps = s.steps or s.epochs * self.task.images / s.unlabelled_batch
        budget = steps or s.minutes * _STEPS_PER_MINUTE
        return min(s.head_start, labels * _STEPS_PER_LABEL / budget)

    def learn_labels(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """A quarter of the cost of a step of the game."""
        self.c.keep_statistics(batch.x_u, draws)
        (said,) = self.c.see(draws, view(batch.x_l, self.settings, draws))
        return Outcome({"classifier": labelled_term(self.settings, batch.y_l, said.logits)}, {})

    def critic_features(self, x: Tensor) -> Tensor:
        return features(self.d.trunks[0], x)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        adds = s.alignment or s.moment_weight or s.distorted_share
        drops = not (s.adversarial_weight and s.generated_weight)
        swaps = s.unlabelled_target == "labels" or triangle.pseudo_is_real(s, self.task)
        if adds or drops or swaps:
            return self.play_fast(batch, draws, progress)
        return paper_game.play(s, self.g, self.c, self.d, batch, draws, self.ramp(progress))

    def play_fast(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp, x_u = self.settings, self.ramp(progress), batch.x_u
        pseudo_is_real = triangle.pseudo_is_real(s, self.task)

        # The student guesses only if Eq. 9 is to train it through its confidence.
        taught = self.c.teacher(x_u, draws=draws, training=True)
        guess = self.c.student(x_u, draws=draws, training=True) if s.adversarial_weight else taught
        belief = self.align(guess.logits)
        guesses = Guesses.of(with_known(belief, batch.y_u) if pseudo_is_real else belief)
        pseudo = Pairs(x_u, guesses.labels)

        like_with_like = pseudo_is_real or s.moment_weight
        generated = self.g.batch(draws, dtype_of(x_u), pseudo.y if like_with_like else None)
        labelled = None if pseudo_is_real else Pairs(batch.x_l, batch.y_l)
        mixing = s if s.r3_discriminator else None
        g, d, verdicts = self.d.contest(labelled, pseudo, generated, draws, mixing)

        by_label = s.unlabelled_target == "labels"
        t_u = guesses.confident(s.threshold) if by_label else ops.stop_gradient(taught.features)
        c = self._taught_terms(batch, t_u, draws, progress)
        if s.adversarial_weight:
            c["adversarial"] = ramp * s.adversarial_weight * verdicts.on_classifier(guesses)

        # Where C does not learn from generated pairs, the steadier teacher guides G.
        if s.generated_weight:
            seen = self.c.student(generated.x, draws=draws, training=True)
        else:
            seen = self.c.teacher(generated.x)
        semantic = ramp * losses.cross_entropy(generated.y, seen.logits)
        g["semantic"] = s.semantic_weight * semantic
        if s.generated_weight:
            c["semantic"] = s.generated_weight * semantic

        if s.moment_weight:
            maps = self.c.teacher(generated.x).maps if s.generated_weight else seen.maps
            g["c_moments"] = s.moment_weight * self.c_moments(taught.maps, maps, generated.y)
            d_maps = verdicts.real_maps, verdicts.generated_maps
            g["d_moments"] = s.moment_weight * self.d_moments(*d_maps, generated.y)

        terms = {"generator": g, "classifier": c, "discriminators": d}
        return Outcome(terms, triangle.watched(guesses, generated, seen.logits))

    def _taught_terms(self, batch: Batch, t_u: Tensor, draws: Draws, progress: Tensor) -> Terms:
        s = self.settings
        x_l, t_l, x_u, t_u = self._lessons(batch, t_u, draws, progress)
        labelled, said = self.c.see(draws, x_l, x_u)
        if s.unlabelled_target == "labels":
            unlabelled = losses.cross_entropy(t_u, said.logits)
        else:
            unlabelled = losses.mean_squared_error(t_u, said.features)
        weight = self.ramp(progress) * s.unlabelled_weight
        return labelled_term(s, t_l, labelled.logits) | {"unlabelled": weight * unlabelled}

    def _lessons(self, batch: Batch, t_u: Tensor, draws: Draws, progress: Tensor) -> list[Tensor]:
        """C's labelled images and their targets, then its unlabelled ones and theirs."""
        s = self.settings

        def mixed() -> list[Tensor]:
            labelled = self.c.between_class(batch.x_l, batch.y_l, draws)
            return [*labelled, *self.c.between_class(batch.x_u, t_u, draws)]

        def distorted() -> list[Tensor]:
            strong = strong_view(batch.x_u, s, draws)
            return [view(batch.x_l, s, draws), batch.y_l, strong, t_u]

        if not s.distorted_share:
            return mixed()
        return list(ops.cond(progress < 1 - s.distorted_share, mixed, distorted))


METHOD = R3CGAN
