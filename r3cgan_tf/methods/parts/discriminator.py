"""One discriminator: a trunk, and a head that judges its last map with a label or a code."""

from collections.abc import Callable

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.parts.pairs import Pairs, shown
from r3cgan_tf.networks.discriminators import TRUNKS, ProjectionHead, Trunk
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor


class Discriminator:
    def __init__(
        self, s: Settings, task: Task, head: Callable[[int], Network] | None = None
    ) -> None:
        """`head` makes one for so many units. The default projects the label."""
        self.settings = s
        self.trunk = Trunk("trunk", task, TRUNKS[s.networks](task, s.discriminator_width))
        units = self.trunk.units
        self.head = head(units) if head else ProjectionHead("d", units, task.classes, s.logit_scale)
        self.networks: list[Network] = [self.trunk, self.head]

    def judge(self, draws: Draws, **pairs: Pairs) -> dict[str, Tensor]:
        """Logits, by the name that the pairs were given."""
        maps = self.trunk(shown([each.x for each in pairs.values()], self.settings, draws))
        logits = self.head([each[-1] for each in maps], [each.y for each in pairs.values()])
        return dict(zip(pairs, logits, strict=True))
