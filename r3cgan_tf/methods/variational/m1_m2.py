"""M1+M2 (Kingma et al., 2014): M2 learns from M1's codes, in place of images."""

import dataclasses
import functools

from keras import ops

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.contract import Composed, Terms
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.methods.variational.m1 import M1
from r3cgan_tf.tensors import Draws, Tensor

# Of the labelled bound, against the unlabelled one: the paper sums both over their images.
_LABELLED_SHARE = 0.1


def _code_cost(outputs: Tensor, code: Tensor) -> Tensor:
    return vae.Gaussian.of(outputs).cost(code)


class M1M2(M1):
    defaults = M1.defaults | {"pretraining": 0.6, "classifier_lr": 0.002, "ramp": 0.15}
    cpu_defaults = M1.cpu_defaults | {"latent": 24, "generator_width": 32}
    by_class = True

    def __init__(self, settings: Settings, task: Task) -> None:
        self.code = code = max(1, settings.latent // 2)  # each of the two levels has half
        super().__init__(settings, task, code)
        upper = dataclasses.replace(settings, latent=code)
        self.m2 = vae.LabelledAutoencoder(upper, task, code, 2 * code, _code_cost)
        self.players["classifier"] += self.m2.networks
        self.generator = Composed(self._generate, self.m2.decoder, self.decoder)

    def terms_on_codes(
        self, z_l: Tensor, y_l: Tensor, z_u: Tensor, logits: Tensor, draws: Draws, progress: Tensor
    ) -> Terms:
        """M2's two bounds."""
        s, ramp = self.settings, self.ramp(progress)
        # Codes are nearly normal already, so under its full cost the second z would go unused.
        bound = functools.partial(self.m2.bound, warmth=ramp)
        # An untrained decoder prefers classes at random, so C heeds it only by degrees.
        fixed = ops.stop_gradient(logits)
        heeded = fixed + ramp * s.unlabelled_weight * (logits - fixed)
        return super().terms_on_codes(z_l, y_l, z_u, logits, draws, progress) | {
            "labelled_bound": _LABELLED_SHARE * vae.labelled_cost(bound, z_l, y_l, draws),
            "unlabelled_bound": vae.unlabelled_cost(bound, z_u, heeded, self.task, draws),
        }

    def _generate(self, z: Tensor, y: Tensor) -> Tensor:
        p = vae.Gaussian.of(self.m2.decoder([z[:, : self.code], y]))
        return self.image(p.mean + ops.exp(p.log_variance / 2) * z[:, -self.code :])


METHOD = M1M2
