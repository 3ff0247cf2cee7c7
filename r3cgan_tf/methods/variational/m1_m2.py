"""M1+M2 (Kingma et al., 2014): M2 learns from M1's codes, in place of images."""

import dataclasses
import functools

from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Method, Outcome, Stage
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.methods.parts.autoencoder import Autoencoder
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.tensors import Draws, Tensor

# Of the labelled bound, against the unlabelled one: the paper sums both over their images.
_LABELLED_SHARE = 0.1


def _code_cost(outputs: Tensor, code: Tensor) -> Tensor:
    return vae.Gaussian.of(outputs).cost(code)


class M1M2(Method):
    class Options(options.Autoencoding, options.Unlabelled): ...

    settings: Options
    defaults = {
        "generator_lr": 0.002,
        "generator_momentum": 0.9,
        "classifier_lr": 0.002,
        "pretraining": 0.6,
        "entropy_weight": 1,
        "balance_weight": 3,
        "ramp": 0.15,
    }
    cpu_defaults = {"latent": 24, "generator_width": 32, "unlabelled_batch": 128, "shift": 0.03}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.code = code = max(1, settings.latent // 2)  # each of the two levels has half
        self.m1 = self.add(Autoencoder(settings, task, code))
        upper = dataclasses.replace(settings, latent=code)
        self.m2 = vae.LabelledAutoencoder(upper, task, code, 2 * code, _code_cost)
        self.players["classifier"] += self.m2.networks
        self.classifier = self.m1.classifier
        self.generator = Composed(self._generate, self.m2.decoder, self.m1.decoder)

    def stages(self) -> list[Stage]:
        return [
            Stage(self.settings.pretraining, self.m1.pretrain, [("generator",)]),
            Stage(1.0, self.learn_classes, [("classifier",)]),
        ]

    def learn_classes(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """M1's terms, and M2's two bounds on its codes."""
        s, ramp = self.settings, self.ramp(progress)
        terms, z_l, z_u = self.m1.learn(batch, draws)
        logits = self.m1.head([z_u])
        # Codes are nearly normal already, so under its full cost the second z would go unused.
        bound = functools.partial(self.m2.bound, warmth=ramp)
        # An untrained decoder prefers classes at random, so C heeds it only by degrees.
        fixed = ops.stop_gradient(logits)
        heeded = fixed + ramp * s.unlabelled_weight * (logits - fixed)
        terms |= confidence_terms(self, logits, progress) | {
            "labelled_bound": _LABELLED_SHARE * vae.labelled_cost(bound, z_l, batch.y_l, draws),
            "unlabelled_bound": vae.unlabelled_cost(bound, z_u, heeded, self.task, draws),
        }
        return Outcome({"classifier": terms}, {})

    def _generate(self, z: Tensor, y: Tensor) -> Tensor:
        p = vae.Gaussian.of(self.m2.decoder([z[:, : self.code], y]))
        return self.m1.image(p.at(z[:, -self.code :]))


METHOD = M1M2
