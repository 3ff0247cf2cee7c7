"""M1+M2 (Kingma et al., 2014): M2 learns from M1's codes, in place of images."""

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.contract import Composed, Terms
from r3cgan_tf.methods.m1 import M1
from r3cgan_tf.methods.parts import variational as vae
from r3cgan_tf.tensors import Draws, Tensor


def _code_cost(outputs: Tensor, code: Tensor) -> Tensor:
    return vae.Gaussian.of(outputs).cost(code)


class M1M2(M1):
    defaults = {
        "generator_lr": 0.002,
        "generator_momentum": 0.9,
        "classifier_lr": 0.002,
        "pretraining": 0.5,
        "labelled_weight": 3,
    }
    by_class = True

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        size = settings.latent
        self.m2 = vae.LabelledAutoencoder(settings, task, size, 2 * size, _code_cost)
        self.players["classifier"] += self.m2.networks
        self.generator = Composed(self._generate, self.m2.decoder, self.decoder)

    def terms_on_codes(
        self, z_l: Tensor, y_l: Tensor, z_u: Tensor, draws: Draws, progress: Tensor
    ) -> Terms:
        """Eq. 8."""
        unlabelled = vae.unlabelled_cost(self.m2.bound, z_u, self.head([z_u]), self.task, draws)
        return {
            "labelled_bound": vae.labelled_cost(self.m2.bound, z_l, y_l, draws),
            "unlabelled_bound": self.ramp(progress) * self.settings.unlabelled_weight * unlabelled,
        }

    def _generate(self, z: Tensor, y: Tensor) -> Tensor:
        return self.image(vae.Gaussian.of(self.m2.decoder([z, y])).mean)


METHOD = M1M2
