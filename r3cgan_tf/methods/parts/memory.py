"""What a method remembers of images from one step to the next."""

from keras import ops

from r3cgan_tf.networks.kernels import from_all_replicas
from r3cgan_tf.networks.layers import Layer, Network
from r3cgan_tf.tensors import Tensor

TABLE = "guesses"  # begins the names of variables that fit one data set alone


class _Table(Network):
    def __init__(self, about: str, images: int, width: int) -> None:
        super().__init__(f"{TABLE}_{about}")
        self.rows = Layer("rows")
        self.table = self.rows.add_weight((images, width), "zeros", name=about, trainable=False)


class Memory(_Table):
    """A row of numbers for each training image, at first zeros. It needs `Batch.rows_u`."""

    def read(self, rows: Tensor) -> Tensor:
        return ops.take(self.table, rows, axis=0)

    def write(self, rows: Tensor, values: Tensor) -> None:
        """Once in a step at most, since it copies the table."""
        rows, values = from_all_replicas(rows), from_all_replicas(ops.stop_gradient(values))
        self.table.assign(ops.scatter_update(self.table, rows[:, None], values))


class Latest(_Table):
    """A row of numbers for each of the last so many images, at first zeros."""

    def call(self, values: Tensor) -> Tensor:
        """The new rows, and then those from before."""
        both, new = ops.concatenate([values, self.table]), from_all_replicas(values)
        kept = ops.concatenate([new, self.table])[: self.table.shape[0]]
        self.table.assign(ops.stop_gradient(kept))
        return both
