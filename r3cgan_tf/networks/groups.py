"""Which of a network's weights learn in which way."""

from collections.abc import Sequence
from typing import NamedTuple

import keras

HIDDEN, HEAD = "hidden", "head"


class Group(NamedTuple):
    """A network may list these in `parameter_groups()`. Weights that it leaves out are `HEAD`."""

    name: str
    variables: Sequence[keras.Variable]
    orthogonal: bool = False  # by Muon, where that is the optimizer
    scale: float = 1.0  # of its player's rate


def declared_by(network: keras.Model) -> list[Group]:
    """Where it declares none, every kernel is hidden but that of a last dense layer."""
    if hasattr(network, "parameter_groups"):
        return list(network.parameter_groups())
    kernels = [each for each in network.weights if each.ndim > 1 and "kernel" in each.name]
    hidden = kernels[:-1] if kernels and kernels[-1].ndim == 2 else kernels
    return [Group(HIDDEN, hidden, orthogonal=True)]


def of_player(networks: Sequence[keras.Model]) -> list[Group]:
    """Each trainable weight in one group. Groups of one name are joined, and none is empty."""
    left = {id(each): each for network in networks for each in network.trainable_weights}
    found: dict[str, Group] = {}
    declared = [group for network in networks for group in declared_by(network)]
    for group in [*declared, Group(HEAD, list(left.values()))]:
        own = [left.pop(id(each)) for each in group.variables if id(each) in left]
        joined = found.get(group.name, group._replace(variables=[]))
        found[group.name] = joined._replace(variables=[*joined.variables, *own])
    return [group for group in found.values() if group.variables]
