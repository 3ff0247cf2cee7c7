"""GANs that learn features from no labels, and then a linear classifier on them."""

from collections.abc import Sequence

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Method, Outcome, Stage
from r3cgan_tf.methods.parts.mean_generator import MeanGenerator
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.dense import LinearProbe
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor


class Probed(Method):
    """`play` is the first stage. A subclass gives it, and `maps`."""

    Options = options.Probed
    defaults = {"pretraining": 0.96}
    cpu_defaults = {"classifier_lr": 0.005}
    by_class = False

    def __init__(self, settings: options.Probed, task: Task, reader: Network) -> None:
        """`reader` is the network that `maps` uses."""
        super().__init__(settings, task)
        self.g = self.add(MeanGenerator(settings, task, by_class=False))
        units = LinearProbe.pooled(self.maps(ops.zeros((2, *task.shape)))).shape[1]
        self.probe = LinearProbe("probe", units, task.classes)
        self.players["classifier"] = [self.probe]
        self.classifier = Composed(lambda x: self.probe(self.maps(x)), reader, self.probe)
        self.generator = self.g.average

    def maps(self, x: Tensor) -> Sequence[Tensor]:
        """The features that were learnt. It must change no variable."""
        raise NotImplementedError

    def stages(self) -> list[Stage]:
        return [
            Stage(self.settings.pretraining, self.play, [("generator",), ("discriminators",)]),
            Stage(1.0, self.fit_probe, [("classifier",)]),
        ]

    def fit_probe(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        logits = self.probe(self.maps(view(batch.x_l, self.settings, draws)), training=True).logits
        return Outcome({"classifier": {"labelled": losses.cross_entropy(batch.y_l, logits)}}, {})
