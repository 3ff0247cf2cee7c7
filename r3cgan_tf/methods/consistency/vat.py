"""Virtual adversarial training (Miyato et al., 2018): the worst small change must not matter."""

import keras
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks import kernels
from r3cgan_tf.tensors import Draws, Tensor, dtype_of

# Of the radius. The paper's tiny step would be lost to rounding in bfloat16.
_PROBE = 0.25


def _moved(x: Tensor, direction: Tensor, radius: float) -> Tensor:
    """By `radius`, as the root mean square over each image."""
    direction = ops.cast(direction, "float32")
    size = ops.sqrt(ops.mean(ops.square(direction), axis=(1, 2, 3), keepdims=True) + 1e-30)
    return x + ops.cast(radius * direction / size, dtype_of(x))


class VAT(WithClassifier):
    class Options(options.Classifying, options.Unlabelled, options.Confident, options.Pretrainable):
        radius: float = options.number(0.2, "Of the change, for each pixel in [-1, 1].", 0.001, 2)

    settings: Options

    defaults = {"entropy_weight": 0.3, "balance_weight": 1}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, x = self.settings, view(batch.x_u, self.settings, draws)
        self.c.keep_statistics(batch.x_u, draws)
        terms, _ = self.c.learn(batch, draws)
        # Each in a batch of its own and with no dropout, so that only the change tells them apart.
        clean = self.c.student(x, training=True).logits

        def change(moved: Tensor) -> Tensor:
            logits = self.c.student(moved, training=True).logits
            return losses.kl_divergence(ops.stop_gradient(clean), logits)

        # One power iteration, from a random direction.
        probe = _moved(x, keras.random.normal(x.shape, seed=draws), _PROBE * s.radius)
        worst = _moved(x, ops.stop_gradient(kernels.gradient(change, probe)), s.radius)
        terms["smoothness"] = self.ramp(progress) * s.unlabelled_weight * change(worst)
        return Outcome({"classifier": terms | confidence_terms(self, clean, progress)}, {})


METHOD = VAT
