"""Reaches the hidden layers of a model that gives only its output."""

from collections.abc import Callable
from typing import Any

import keras

from r3cgan_tf.tensors import Tensor

# The model's outputs, what its last dense layer read, and its last map at each resolution.
Tapped = Callable[..., tuple[Any, Tensor | None, list[Tensor]]]


def tapped(model: keras.Model, example: Any) -> Tapped:
    """It shares the model's layers. A subclassed or a nested model is seen only from outside."""
    features: list[Tensor] = []
    maps: dict[int, Tensor] = {}

    def record(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
        output = layer(*args, **kwargs)
        if isinstance(layer, keras.layers.Dense) and len(output.shape) == 2:
            features[:] = args[:1]
        shape: Any = getattr(output, "shape", ())
        if len(shape) == 4 and shape[1] != 1:
            maps[shape[1]] = output
        return output

    inputs = keras.tree.map_structure(lambda x: keras.Input(tuple(x.shape[1:])), example)
    if isinstance(model, keras.Sequential):
        outputs = inputs
        for layer in model.layers:
            outputs = record(layer, outputs)
    elif isinstance(model, keras.Function):
        outputs = keras.models.clone_model(model, inputs, lambda layer: layer, record).output
    else:
        return lambda x, training: (model(x, training=training), None, [])
    count = len(keras.tree.flatten(outputs))
    wider = keras.Model(inputs, [*keras.tree.flatten(outputs), *features, *maps.values()])

    def call(x: Any, training: bool) -> tuple[Any, Tensor | None, list[Tensor]]:
        found = keras.tree.flatten(wider(x, training=training))
        own = keras.tree.pack_sequence_as(outputs, found[:count])
        return own, found[count] if features else None, found[count + len(features) :]

    return call
