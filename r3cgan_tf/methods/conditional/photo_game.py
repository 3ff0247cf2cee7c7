"""R3-CGAN's game beside a pretrained C, with a pretrained critic. docs/photos.md explains it.

D1 judges pixels. D2 judges the maps of a frozen ResNet-50, as in Projected GAN (Sauer et al.,
2021). Each sample is made for one real picture, as in IC-GAN (Casanova et al., 2021): it has that
picture's class, and its z begins with that picture's code, which both discriminators are told.
"""

import math

import numpy as np
from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Critic, Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Method, Outcome, Terms, Tuning
from r3cgan_tf.methods.parts.discriminator import Discriminator
from r3cgan_tf.methods.parts.mean_generator import MeanGenerator
from r3cgan_tf.methods.parts.memory import Memory
from r3cgan_tf.methods.parts.moments import MomentCritic
from r3cgan_tf.methods.parts.pairs import Pairs, real_with_generated
from r3cgan_tf.networks.critic import PatchHeads, Probe, ResNetCritic
from r3cgan_tf.networks.discriminators import ProjectionHead, features
from r3cgan_tf.tensors import Draws, Tensor, dtype_of, to_unit

_CODE_LENGTH = 12
_CODE_SHARE = 0.95  # its correlation with z, whose noise fills the gaps between pictures' codes
_CALIBRATED_IMAGES, _AT_ONCE = 128, 16
_PROBE = Tuning(0.002)


class Codes(Memory):
    """Where each training image lies within its class. A 0 says nothing."""

    def __init__(self, images: int, length: int) -> None:
        super().__init__("codes", images, length)
        self.length = length

    def steered(self, z: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """`z` near the codes of those images, and the codes, at about unit length."""
        codes, (start, rest) = self.read(rows), ops.split(z, [self.length], 1)
        near = _CODE_SHARE * codes + math.sqrt(1 - _CODE_SHARE**2) * start
        z = ops.concatenate([ops.where(ops.equal(codes, 0), start, near), rest], 1)
        return z, codes / math.sqrt(self.length)


class PhotoGame(Method):
    """For `Guided`, which gives every image of a batch a label."""

    Options = options.Projected
    settings: options.Projected

    def __init__(self, settings: options.Projected, task: Task, *, critic: Critic) -> None:
        super().__init__(settings, task)
        s, length = settings, max(1, min(_CODE_LENGTH, settings.latent // 2))
        conditions, width = task.classes + length, 4 * s.discriminator_width
        self.g = self.add(MeanGenerator(s, task))
        self.generator = self.g.average
        self.d1 = self.add(
            Discriminator(s, task, lambda n: ProjectionHead("d1", n, conditions, s.logit_scale))
        )
        self.critic, self.codes = ResNetCritic("critic", critic.width), Codes(task.images, length)
        channels = self.critic.map_channels
        self.d2 = PatchHeads("d2", channels, width, conditions, s.logit_scale / 2)
        self.probe = Probe("probe", channels[-1], task.classes)
        self.d1_moments = MomentCritic("d1_moments", self.d1.trunk.map_channels)
        self.d2_moments = MomentCritic("d2_moments", [width] * len(channels))
        self.players["discriminators"].append(self.d2)
        self.players["probe"], self.tunings["probe"] = [self.probe], _PROBE
        self.followers += [self.critic, self.codes, self.d1_moments, self.d2_moments]

    def calibrate(self, images: np.ndarray, rows: np.ndarray) -> None:
        """Measures the critic's channels on the first of those real images."""
        rows = rows[:_CALIBRATED_IMAGES]
        pieces = np.split(rows, range(_AT_ONCE, len(rows), _AT_ONCE))
        seen = [self.critic(to_unit(images[some])) for some in pieces]
        maps = [np.concatenate(level) for level in zip(*seen, strict=True)]
        self.d2.calibrate(maps)
        self.probe.reader.calibrate(maps[-1])

    def critic_features(self, x: Tensor) -> Tensor:
        return features(self.d1.trunk, x)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        x, y = Pairs(batch.x_u, batch.y_u).first(s.generated_batch)
        count = x.shape[0]
        z, codes = self.codes.steered(self.g.noise(count, draws), batch.rows_u[:count])
        x_z = self.g.images(z, y, dtype_of(x))
        if s.flip:
            x = augment.move(x, draws, flip=True, shift=0)
        # A move for each image would hide it from the moments if all samples had one layout.
        if s.augment_discriminators:
            x, x_z = augment.slide([x, x_z], draws, s.shift)
        condition = ops.concatenate([y, codes], 1)
        g, d = self._on_pixels(Pairs(x, condition), x_z, y, draws)

        maps, maps_z = self.critic(x), self.critic(x_z)
        (real, generated), hidden = self.d2([maps, maps_z], condition)
        d["d2_pseudo"] = sum(bce(1, logits) for logits in real)
        d["d2_generated"] = sum(bce(0, logits) for logits in generated)
        g["d2"] = sum(bce(1, logits) for logits in generated)
        if s.moment_weight:
            g["d2_moments"] = s.moment_weight * self.d2_moments(*hidden, y)

        # Eq. 2, with a probe that learns C's guesses in C's place: no gradient passes through C.
        said = self.probe(maps_z[-1])
        g["semantic"] = s.semantic_weight * self.ramp(progress) * losses.cross_entropy(y, said)
        probe = {"guessed": losses.cross_entropy(y, self.probe(maps[-1]))}
        terms = {"generator": g, "discriminators": d, "probe": probe}
        return Outcome(terms, {"generated_accuracy": 100 * losses.accuracy(y, said)})

    def _on_pixels(self, real: Pairs, x_z: Tensor, y: Tensor, draws: Draws) -> tuple[Terms, Terms]:
        """G's terms with D1, and D1's."""
        s, pairs = self.settings, [real, Pairs(x_z, real.y)]
        if s.r3_discriminator:
            mixed, mostly_real = real_with_generated([real], pairs[1], s, draws)
            pairs.append(mixed)
        maps = self.d1.trunk([each.x for each in pairs])
        logits = self.d1.head([each[-1] for each in maps], [each.y for each in pairs])
        g = {"d1": bce(1, logits[1])}
        d = {"d1_pseudo": bce(1, logits[0]), "d1_generated": bce(0, logits[1])}
        if s.r3_discriminator:  # a mix counts as much as a generated image
            d["d1_mixed"] = mostly_real.shape[0] / y.shape[0] * bce(mostly_real, logits[2])
        if s.moment_weight:
            g["d1_moments"] = s.moment_weight * self.d1_moments(maps[0], maps[1], y)
        return g, d
