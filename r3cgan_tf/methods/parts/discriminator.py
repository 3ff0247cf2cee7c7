"""One discriminator: a trunk, and a head that judges its last map with a label or a code."""

from collections.abc import Callable

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Part
from r3cgan_tf.methods.parts.pairs import Pairs, shown
from r3cgan_tf.networks.discriminators import ProjectionHead, Trunk
from r3cgan_tf.networks.given_roles import GivenTrunk
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor


def trunk(name: str, s: options.Discriminating, task: Task) -> Network:
    if "trunk" in s.given:
        return GivenTrunk(name, s.given["trunk"](task.shape, task.classes, s.latent), task.shape)
    return Trunk(name, s.networks, task.shape, s.discriminator_width)


class Discriminator(Part):
    def __init__(
        self, s: options.Discriminating, task: Task, head: Callable[[int], Network] | None = None
    ) -> None:
        """`head` makes one for so many units. The default projects the label."""
        super().__init__()
        self.settings, self.trunk = s, trunk("trunk", s, task)
        units = self.trunk.units
        self.head = head(units) if head else ProjectionHead("d", units, task.classes, s.logit_scale)
        self.networks = self.players["discriminators"] = [self.trunk, self.head]

    def judge(self, draws: Draws, **pairs: Pairs) -> dict[str, Tensor]:
        """Logits, by the name that the pairs were given."""
        maps = self.trunk(shown([each.x for each in pairs.values()], self.settings, draws))
        logits = self.head([each[-1] for each in maps], [each.y for each in pairs.values()])
        return dict(zip(pairs, logits, strict=True))
