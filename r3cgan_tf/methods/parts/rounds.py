"""Copies of a network that are taken only as each round of a run begins."""

import keras
from keras import ops

from r3cgan_tf.methods.contract import Part
from r3cgan_tf.networks.average import Average
from r3cgan_tf.networks.layers import Layer, Network
from r3cgan_tf.tensors import Tensor


class RoundCounter(Network):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.state = Layer("state")
        self.current, self.is_new, self.begun = (
            self.state.add_weight((), "zeros", name=name, trainable=False)
            for name in ("current", "is_new", "begun")
        )

    def call(self, number: Tensor) -> Tensor:
        """Returns how many rounds have begun. A short run may skip some."""
        is_new = ops.cast(ops.not_equal(number, self.current), "float32")
        begun = ops.where(number > 0, self.begun + is_new, 0.0)
        self.current.assign(number)
        self.is_new.assign(is_new)
        self.begun.assign(begun)
        return begun


class Snapshots(Part):
    """`network` is `source` as the latest round found it; or, if `averaged`, as all of them did.

    Until round 1 it follows `source` step by step. An average gathers its own statistics.
    """

    def __init__(self, source: keras.Model, name: str, *, averaged: bool = False) -> None:
        super().__init__()
        self.averaged, self.counter = averaged, RoundCounter(f"{name}_rounds")
        self.followers = [self.counter]
        self.averages = [Average(source, name, self._decay, own_statistics=averaged)]
        self.network = self.averages[0].network

    def enter(self, rounds: Tensor) -> Tensor:
        """Call it in each step, with how many rounds have passed. Returns `RoundCounter`'s."""
        return self.counter(ops.floor(ops.relu(ops.cast(rounds, "float32"))))

    def _decay(self, step: Tensor) -> Tensor:
        begun, is_new = (
            ops.convert_to_tensor(v) for v in (self.counter.begun, self.counter.is_new)
        )
        share = is_new / ops.maximum(begun, 1.0) if self.averaged else is_new
        return ops.where(begun > 0, 1 - share, 0.0)
