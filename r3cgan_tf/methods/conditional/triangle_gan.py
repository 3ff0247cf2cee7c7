"""Triangle-GAN (Gan et al., 2017): the game that R3-CGAN starts from, with no mixes or teacher."""

from r3cgan_tf.methods.conditional.r3cgan import R3CGAN
from r3cgan_tf.methods.contract import Batch, Terms
from r3cgan_tf.tensors import Draws, Tensor


class TriangleGAN(R3CGAN):
    defaults = {
        "r3_classifier": False,
        "r3_discriminator": False,
        "alignment": 0,
        "moment_weight": 0,
        "label_gain": 0.6,
        "adversarial_weight": 0.01,
        "generated_weight": 0.1,
        "semantic_weight": 0.1,
    }
    cpu_defaults = {}

    def _taught_terms(self, batch: Batch, t_u: Tensor, draws: Draws, progress: Tensor) -> Terms:
        """Unlabelled images reach C only through the discriminators and G."""
        return self.c.learn(batch, draws)[0]


METHOD = TriangleGAN
