"""MixMatch (Berthelot et al., 2019): sharpened mean guesses, mixed up with the true labels."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts import pooled_mixes
from r3cgan_tf.methods.parts.guesses import sharpened
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier, labelled_term
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor

_VIEWS = 2


class MixMatch(WithClassifier):
    class Options(options.Consistent, options.Sharpened): ...

    settings: Options

    defaults = {
        "r3_classifier": True,
        "mix": "mixup",
        "alpha": 0.75,
        "unlabelled_weight": 30,
        "ramp": 0.5,
    }
    cpu_defaults = {"unlabelled_batch": 32}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        self.c.keep_statistics(batch.x_u, draws)
        views = [view(batch.x_u, s, draws) for _ in range(_VIEWS)]
        belief = sum(ops.softmax(each.logits) for each in self.c.see(draws, *views)) / _VIEWS
        guess = ops.stop_gradient(sharpened(belief, s.temperature))
        labelled = Pairs(view(batch.x_l, s, draws), batch.y_l)
        known, guessed = pooled_mixes.mixed(labelled, [Pairs(x, guess) for x in views], s, draws)
        of_known, of_guessed = self.c.see(draws, known.x, guessed.x)
        gap = losses.mean_squared_error(guessed.y, ops.softmax(of_guessed.logits))
        terms = labelled_term(s, known.y, of_known.logits)
        terms["unlabelled"] = self.ramp(progress) * s.unlabelled_weight * gap
        return Outcome({"classifier": terms}, {})


METHOD = MixMatch
