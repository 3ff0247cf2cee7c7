"""Moment matching: a loss that gives G a useful direction from its first step."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Tensor, orthogonalised


class MomentCritic(Network):
    """Scores how far generated feature maps are from varying, within a class, as real ones do.

    It is a quadratic discriminator that needs no training: its weights are the sign of the running
    gap between the two covariances. The gap of earlier batches sets them, because a batch that
    judged itself would be rewarded for being all alike.
    """

    DECAY = 0.8
    CENTRING = 0.7  # under 1, so that means count too, and so does an image alone in its class

    def __init__(self, name: str, channels: list[int]) -> None:
        super().__init__(name)
        self.gaps = [
            self.add_weight((each, each), "zeros", name=f"gap{i}", trainable=False)
            for i, each in enumerate(channels)
        ]

    def call(self, real: list[Tensor], generated: list[Tensor], labels: Tensor) -> Tensor:
        """The maps of two batches that have the same one-hot `labels`, row by row.

        Maps past those that it was made for are left out.
        """
        centring, scores = losses.within_class(labels, self.CENTRING), []
        for running, a, b in zip(self.gaps, real, generated, strict=False):
            gap = losses.moment_gap(a[: b.shape[0]], b, centring)
            sign = ops.stop_gradient(orthogonalised(ops.convert_to_tensor(running), "float32"))
            size = ops.sqrt(gap.shape[0] * ops.sum(ops.square(sign)) + 1e-8)
            scores.append(ops.sum(sign * gap) / size)
            follow(running, ops.stop_gradient(gap), self.DECAY)
        return sum(scores, ops.zeros(()))
