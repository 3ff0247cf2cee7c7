"""The auxiliary deep generative model (Maaløe et al., 2016): M2, with a second latent variable a.

Its five networks are q(a | x), q(y | a, x), q(z | a, y, x), p(x | y, z) and p(a | x, y, z). In
q(y | a, x), a perceptron on a adds to the logits of the other methods' classifier.
"""

import functools
import math

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Outcome
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier, labelled_term
from r3cgan_tf.methods.parts.variational import Gaussian
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Draws, Tensor


class ADGM(WithClassifier):
    class Options(options.Classifying, options.Decoding, options.Unlabelled, options.Ramped): ...

    settings: Options

    defaults = {
        "generator_lr": 0.002,
        "generator_momentum": 0.9,
        "labelled_weight": 30,
        "ramp": 0.4,
    }
    cpu_defaults = {"latent": 6, "generator_width": 16, "generator_lr": 0.005}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        s, x, y, a, z = settings, math.prod(task.shape), task.classes, *[settings.latent] * 2
        self.q_a = vae.perceptron("q_a", s, [x], 2 * a)
        self.q_y = vae.perceptron("q_y", s, [a], y)
        self.q_z = vae.perceptron("q_z", s, [a, y, x], 2 * z)
        self.p_x = vae.perceptron("p_x", s, [y, z], x)
        self.p_a = vae.perceptron("p_a", s, [x, y, z], 2 * a)
        self.players["generator"] = [self.q_a, self.q_z, self.p_x, self.p_a]
        self.players["classifier"].append(self.q_y)
        self.classifier = Composed(self._classify, self.c.teacher, self.q_a, self.q_y)
        self.generator = Composed(lambda z, y: vae.mean_image(self.p_x([y, z]), task), self.p_x)

    def bound(self, a: Tensor, log_q_a: Tensor, x: Tensor, y: Tensor, draws: Draws) -> Tensor:
        """The negative of the labelled bound, without p(y)."""
        q_z = Gaussian.of(self.q_z([a[:, None], y, x]))
        z = q_z.sample(draws)
        auxiliary = Gaussian.of(self.p_a([x, y, z])).cost(a[:, None]) + log_q_a[:, None]
        return vae.pixel_cost(self.p_x([y, z]), x) + q_z.divergence() + auxiliary

    def infer(self, x: Tensor, draws: Draws) -> tuple[Tensor, vae.Bound]:
        """A sample of a for each row, and the bound given that."""
        q_a = Gaussian.of(self.q_a([x]))
        a = q_a.sample(draws)
        return a, functools.partial(self.bound, a, -q_a.cost(a))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        self.c.keep_statistics(batch.x_u, draws)
        seen, targets = self.c.between_class(batch.x_l, batch.y_l, draws)
        x_l, x_u = vae.intensities(batch.x_l), vae.intensities(batch.x_u)
        (a_seen, _), (_, bound_l), (a_u, bound_u) = (
            self.infer(x, draws) for x in (vae.intensities(seen), x_l, x_u)
        )
        labelled, said = self.c.see(draws, seen, view(batch.x_u, s, draws))
        logits = said.logits + self.q_y([a_u])
        g = labelled_term(s, targets, labelled.logits + self.q_y([a_seen])) | {
            "labelled_bound": vae.labelled_cost(bound_l, x_l, batch.y_l, draws),
            "unlabelled_bound": vae.unlabelled_cost(bound_u, x_u, logits, self.task, draws),
        }
        weight = self.ramp(progress) * s.unlabelled_weight
        c = {"labelled": g["labelled"], "unlabelled_bound": weight * g["unlabelled_bound"]}
        return Outcome({"generator": g, "classifier": c}, {})

    def _classify(self, x: Tensor) -> Prediction:
        a, said = Gaussian.of(self.q_a([vae.intensities(x)])).mean, self.c.teacher(x)
        return said._replace(logits=said.logits + self.q_y([a]))


METHOD = ADGM
