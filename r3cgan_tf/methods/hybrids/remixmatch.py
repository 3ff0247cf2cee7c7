"""ReMixMatch (Berthelot et al., 2020): MixMatch on strong views, from an aligned weak guess."""

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts import pooled_mixes
from r3cgan_tf.methods.parts.guesses import aligner, sharpened
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier, labelled_term
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.methods.parts.rotations import Rotations
from r3cgan_tf.methods.parts.views import strong_view, view
from r3cgan_tf.tensors import Draws, Tensor


class ReMixMatch(WithClassifier):
    class Options(options.Consistent, options.Sharpened, options.Aligned, options.Rotating):
        strong_views: int = options.number(8, "Of each unlabelled image.", 1, 16)
        unmixed_weight: float = options.number(0.5, "Of the term on one unmixed strong view.")
        distort_labelled: bool = options.switch(True, "Labelled images get strong views too.")

    settings: Options

    defaults = {
        "r3_classifier": True,
        "mix": "mixup",
        "alpha": 0.75,
        "alignment": 1,
        "unlabelled_weight": 1.5,
        "rotation_weight": 0.5,
        "warp": 0.25,
    }
    cpu_defaults = {
        "strong_views": 1,
        "distort_labelled": False,
        "labelled_batch": 24,
        "unlabelled_batch": 24,
    }

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.rotations, self.align = self.add(Rotations(self.c)), aligner(self)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp = self.settings, self.ramp(progress)
        guess = sharpened(self.align(self.c.weak_guess(batch.x_u, draws)), s.temperature)
        strong = [strong_view(batch.x_u, s, draws) for _ in range(s.strong_views)]
        others = [Pairs(x, guess) for x in (*strong, view(batch.x_u, s, draws))]
        labelled_view = strong_view if s.distort_labelled else view
        labelled = Pairs(labelled_view(batch.x_l, s, draws), batch.y_l)
        known, guessed = pooled_mixes.mixed(labelled, others, s, draws)
        of_known, mixes, unmixed = self.c.see(draws, known.x, guessed.x, strong[0])
        terms = labelled_term(s, known.y, of_known.logits) | {
            "mixed": ramp * s.unlabelled_weight * losses.cross_entropy(guessed.y, mixes.logits),
            "unmixed": ramp * s.unmixed_weight * losses.cross_entropy(guess, unmixed.logits),
            "rotation": s.rotation_weight * self.rotations.term(strong[0], draws),
        }
        return Outcome({"classifier": terms}, {})


METHOD = ReMixMatch
