"""R3-CGAN (Liu et al., CVPR 2020). Equation numbers are the paper's."""

from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Settings, Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods.contract import Batch, Outcome, Terms
from r3cgan_tf.methods.parts.discriminator_pair import DiscriminatorPair, Verdicts
from r3cgan_tf.methods.parts.guesses import Alignment, confident, likeliest
from r3cgan_tf.methods.parts.mean_classifier import view
from r3cgan_tf.methods.parts.mean_generator import WithGenerator
from r3cgan_tf.methods.parts.moments import MomentCritic
from r3cgan_tf.methods.parts.pairs import Pairs, joined, real_with_generated
from r3cgan_tf.tensors import Draws, Tensor, dtype_of


class R3CGAN(WithGenerator):
    cpu_defaults = {"distorted_share": 0.25}
    collapse_remedy = "Train for longer, or with a higher --moment_weight."

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        s = settings
        self.d, self.align = DiscriminatorPair(s, task), Alignment(task, s.alignment)
        self.c_moments = MomentCritic("c_moments", self.c.teacher.map_channels)
        self.d_moments = MomentCritic("d_moments", self.d.trunks[0].map_channels)
        self.players["discriminators"] = self.d.networks
        self.followers += [self.align, self.c_moments, self.d_moments]
        # With every image labelled, there is no guess for D1 to call fake.
        self.pseudo_is_real = s.pseudo_pairs == "real" or task.fully_labelled

    def teams(self) -> list[tuple[str, ...]]:
        """G and C share one term. At equal weights, one backward pass through C serves both."""
        if self.settings.generated_weight == self.settings.semantic_weight > 0:
            return [("generator", "classifier"), ("discriminators",)]
        return super().teams()

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp = self.settings, self.ramp(progress)

        # Eq. 10. The student guesses only if Eq. 9 is to train it through its confidence.
        taught = self.c.teacher(batch.x_u, draws=draws, training=True)
        guess = (
            self.c.student(batch.x_u, draws=draws, training=True)
            if s.adversarial_weight
            else taught
        )
        belief = self.align(guess.logits)
        if self.pseudo_is_real:
            belief = ops.where(ops.any(batch.y_u > 0, axis=1, keepdims=True), batch.y_u, belief)
        confidence = ops.max(belief, axis=1)
        pseudo = Pairs(batch.x_u, likeliest(belief))

        generated = self._generate(pseudo, draws)
        d, verdicts = self._discriminator_terms(
            Pairs(batch.x_l, batch.y_l), pseudo, generated, draws
        )
        t_u = confident(belief, s.threshold) if s.unlabelled_target == "labels" else taught.features
        c = self._taught_terms(batch, t_u, draws, progress)
        if s.adversarial_weight:  # Eq. 9
            d1_u, d2_u = verdicts.d1["pseudo"], verdicts.d2["pseudo"]
            term = losses.classifier_adversarial(confidence[: d1_u.shape[0]], d1_u, d2_u)
            c["adversarial"] = ramp * s.adversarial_weight * term

        # Eq. 1, in the non-saturating form
        g = {"d1": bce(1, verdicts.d1["generated"]), "d2": bce(0, verdicts.d2["generated"])}

        # Eq. 2 and 8. Where C does not learn from generated pairs, the steadier teacher guides G.
        if s.generated_weight:
            seen = self.c.student(generated.x, draws=draws, training=True)
        else:
            seen = self.c.teacher(generated.x)
        semantic = ramp * losses.cross_entropy(generated.y, seen.logits)
        g["semantic"] = s.semantic_weight * semantic
        if s.generated_weight:
            c["semantic"] = s.generated_weight * semantic

        if s.moment_weight:  # not in the paper
            maps = self.c.teacher(generated.x).maps if s.generated_weight else seen.maps
            g["c_moments"] = s.moment_weight * self.c_moments(taught.maps, maps, generated.y)
            d_maps = verdicts.real_maps, verdicts.generated_maps
            g["d_moments"] = s.moment_weight * self.d_moments(*d_maps, generated.y)

        metrics = {
            "pseudo_label_confidence": ops.mean(confidence),
            "generated_accuracy": 100 * losses.accuracy(generated.y, seen.logits),
        }
        return Outcome({"generator": g, "classifier": c, "discriminators": d}, metrics)

    def _generate(self, pseudo: Pairs, draws: Draws) -> Pairs:
        like_with_like = self.pseudo_is_real or self.settings.moment_weight
        return self.g.batch(draws, dtype_of(pseudo.x), pseudo.y if like_with_like else None)

    def _lessons(self, batch: Batch, t_u: Tensor, draws: Draws, progress: Tensor) -> list[Tensor]:
        """C's labelled images and their targets, then its unlabelled ones and theirs."""
        s = self.settings

        def mixed() -> list[Tensor]:
            labelled = self.c.between_class(batch.x_l, batch.y_l, draws)
            return [*labelled, *self.c.between_class(batch.x_u, t_u, draws)]

        def distorted() -> list[Tensor]:  # FixMatch's, and not in the paper
            strong = augment.distort(batch.x_u, draws, flip=s.flip, shift=s.shift, warp=s.warp)
            return [view(batch.x_l, s, draws), batch.y_l, strong, t_u]

        if not s.distorted_share:
            return mixed()
        return list(ops.cond(progress < 1 - s.distorted_share, mixed, distorted))

    def _taught_terms(self, batch: Batch, t_u: Tensor, draws: Draws, progress: Tensor) -> Terms:
        """Eq. 6 and 8."""
        s, ramp = self.settings, self.ramp(progress)
        x_l, t_l, x_u, t_u = self._lessons(batch, t_u, draws, progress)
        labelled, said = self.c.see(draws, x_l, x_u)
        if s.unlabelled_target == "labels":
            unlabelled = losses.cross_entropy(t_u, said.logits)
        else:
            unlabelled = losses.mean_squared_error(ops.stop_gradient(t_u), said.features)
        terms = self.c.labelled_term(t_l, labelled.logits)
        return terms | {"unlabelled": ramp * s.unlabelled_weight * unlabelled}

    def _discriminator_terms(
        self, labelled: Pairs, pseudo: Pairs, generated: Pairs, draws: Draws
    ) -> tuple[Terms, Verdicts]:
        s, count = self.settings, generated.x.shape[0]
        if self.pseudo_is_real:
            pseudo, others, targets = pseudo.first(count), {}, {"pseudo": 1}
        else:  # Eq. 15
            others, targets = {"labelled": labelled}, {"labelled": 1, "pseudo": 0}
        if s.r3_discriminator:  # Eq. 11-13
            mixes = min(s.mixed_batch, count)
            real, fake = joined([*others.values(), pseudo]).first(mixes), generated.first(mixes)
            others["mixed"], mostly_real = real_with_generated(real, fake, s, draws)
        verdicts = self.d.judge(pseudo, generated, others, draws)
        terms = {f"d1_{k}": bce(t, verdicts.d1[k]) for k, t in (targets | {"generated": 0}).items()}
        if s.r3_discriminator:  # Eq. 14; a mix counts as much as a generated image
            terms["d1_mixed"] = mixes / count * bce(mostly_real, verdicts.d1["mixed"])
        # Eq. 16
        terms["d2_pseudo"] = bce(0, verdicts.d2["pseudo"])
        terms["d2_generated"] = bce(1, verdicts.d2["generated"])
        return terms, verdicts

    def critic_features(self, x: Tensor) -> Tensor:
        return self.d.trunks[0].features(x)


METHOD = R3CGAN
