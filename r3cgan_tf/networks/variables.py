"""The kinds of variable that a network has, whoever wrote it."""

from collections.abc import Iterable, Mapping

import keras
import numpy as np

from r3cgan_tf.errors import UserError
from r3cgan_tf.networks.given import Given, seed_states
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, fresh_state


def named(networks: Iterable[keras.Model]) -> dict[str, keras.Variable]:
    """Every weight once, by a name that is the same in every process."""
    found: dict[int, tuple[str, keras.Variable]] = {}
    for place, network in enumerate(networks):
        # Keras numbers what has no name in the order of making, across the whole process.
        ours = isinstance(network, Network) and all(map(_is_ours, network.layers))
        for index, each in enumerate(network.weights):
            path = f"{network.name}/{each.path.removeprefix(network.name + '/')}"
            found.setdefault(id(each), (path if ours else f"network{place}/{index}", each))
    if len(by_name := dict(found.values())) < len(found):
        raise UserError("Two of the method's networks, or two layers of one, have the same name.")
    return by_name


def _is_ours(layer: keras.Layer) -> bool:
    return isinstance(layer, Network) or hasattr(layer, "same_on_replicas")


def restore(
    networks: Iterable[keras.Model],
    variables: Mapping[str, keras.Variable],
    arrays: Mapping[str, np.ndarray],
) -> None:
    """`variables` are those of the `networks`, and any others that are saved with them."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise UserError(f"The checkpoint does not fit the run's networks, at {name}.")
        variable.assign(arrays[name])
    for layer in (each for network in networks for each in network._flatten_layers()):
        if isinstance(layer, Given):
            layer.finalize_state()


def local_statistics(network: keras.Model) -> list[keras.Variable]:
    """The running statistics that each replica gathers from its own images."""
    if isinstance(network, Given):
        found = network.statistics()
    else:
        layers = [each for each in network._flatten_layers() if each.trainable]
        own = (each for each in layers if not getattr(each, "same_on_replicas", False))
        found = [variable for layer in own for variable in layer._non_trainable_variables]
    return [each for each in found if keras.backend.is_float_dtype(each.dtype)]


def reseed(networks: Iterable[keras.Model], draws: Draws) -> None:
    """Makes Keras's own dropout a function of `draws`, so that its state need not be saved."""
    for network in networks:
        for state in seed_states(network):
            state.assign(fresh_state(draws))
