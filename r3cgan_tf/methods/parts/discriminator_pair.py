"""D1 and D2 of a triangle game, and the passes through them that one step needs."""

from typing import NamedTuple

import numpy as np

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.parts.pairs import Pairs, joined, shown
from r3cgan_tf.networks.discriminators import TRUNKS, ProjectionHead, Trunk
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor


class Verdicts(NamedTuple):
    """Logits, by the name of the pairs that were judged, and D1's maps."""

    d1: dict[str, Tensor]
    d2: dict[str, Tensor]
    real_maps: list[Tensor]  # their first rows are of the pseudo-labelled images
    generated_maps: list[Tensor]


class DiscriminatorPair:
    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings = s = settings
        stages = TRUNKS[s.networks](task, s.discriminator_width)
        self.trunks = [Trunk(f"trunk{i}", task, stages) for i in (1, 2)[: 2 - s.shared_trunk]]
        self.heads = [
            ProjectionHead(f"d{i}", self.trunks[0].units, task.classes, s.logit_scale)
            for i in (1, 2)
        ]
        self.networks: list[Network] = [*self.trunks, *self.heads]

    def judge(
        self, pseudo: Pairs, generated: Pairs, others: dict[str, Pairs], draws: Draws
    ) -> Verdicts:
        """Both judge `pseudo` and `generated`. Only D1 judges the `others`."""
        s, named, count = self.settings, {"pseudo": pseudo, **others}, pseudo.x.shape[0]
        fixed = joined(list(named.values()))
        x, x_z = shown([fixed.x, generated.x], s, draws)
        maps, maps_z = self.trunks[0]([x, x_z])
        logits, logits_z = self.heads[0]([maps[-1], maps_z[-1]], [fixed.y, generated.y])
        ends = np.cumsum([pairs.x.shape[0] for pairs in named.values()]).tolist()
        d1 = {name: logits[a:b] for name, a, b in zip(named, [0, *ends], ends, strict=False)}
        if s.shared_trunk:
            last = [maps[-1][:count], maps_z[-1]]
        else:
            last = [each[-1] for each in self.trunks[1]([x[:count], x_z])]
        d2_u, d2_z = self.heads[1](last, [pseudo.y, generated.y])
        d2 = {"pseudo": d2_u, "generated": d2_z}
        return Verdicts(d1 | {"generated": logits_z}, d2, maps, maps_z)
