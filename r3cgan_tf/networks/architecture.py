"""A user's model as text, without its weights. The text names classes, and never holds code."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras

from r3cgan_tf.errors import UserError, first_line


def as_text(model: keras.Model) -> str | None:
    """None if Keras cannot describe it, or could only as a lambda's bytecode."""
    try:
        with warnings.catch_warnings(action="ignore"):
            config = keras.saving.serialize_keras_object(model)
        config.pop("compile_config", None)
        # Keras's own config lets a trainable model thaw the frozen layers inside it.
        layers = [layer.trainable for layer in model._flatten_layers()]
        weights = [weight.trainable for weight in model.weights]
        text = json.dumps({"keras": config, "layers": layers, "weights": weights})
    except NotImplementedError, TypeError:
        return None
    return None if '"__lambda__"' in text else text


def maker(text: str | None, role: str) -> Callable[..., keras.Model]:
    return lambda *_: from_text(text, role)


def from_text(text: str | None, role: str) -> keras.Model:
    """Imports nothing: a class of the user's must be defined already."""
    remedy = f"In Python, give it again as {role}=."
    if text is None:
        raise UserError(
            f"The run could not store its {role}, which has a lambda or no get_config. {remedy}"
        )
    try:
        stored, classes = json.loads(text), dict(_users_classes(keras.Layer))
        # From Keras 3.16, a thread builds nothing that it reads until its outermost read has ended.
        with ThreadPoolExecutor(1) as apart:
            read = keras.saving.deserialize_keras_object
            model = apart.submit(read, stored["keras"], classes, safe_mode=True).result()
    except Exception as error:  # a constructor of the user's may raise anything
        raise UserError(
            f"The run's {role} cannot be rebuilt: {first_line(error)}\n"
            f"Give the file that defines its classes as --code=FILE.py. {remedy}"
        ) from None
    for layer, trainable in zip(model._flatten_layers(), stored["layers"], strict=False):
        layer.trainable = trainable
    for weight, trainable in zip(model.weights, stored["weights"], strict=False):
        weight.trainable = trainable
    return model


def _users_classes(base: type) -> Iterator[tuple[str, type]]:
    subclasses: list[type] = base.__subclasses__()
    for each in subclasses:
        if not each.__module__.startswith(("keras", "r3cgan_tf.")):
            yield each.__name__, each
        yield from _users_classes(each)


def signature(model: keras.Model) -> str:
    """A hash of its layers, their plain settings and its weights' shapes; not of their names."""
    layers = [
        (type(layer).__name__, layer.trainable, _plain_settings(layer))
        for layer in model._flatten_layers()
        if not isinstance(layer, keras.layers.InputLayer)
    ]
    shapes = [(tuple(weight.shape), weight.trainable) for weight in model.weights]
    return hashlib.sha256(ascii((layers, shapes)).encode()).hexdigest()[:16]


def _plain_settings(layer: keras.Layer) -> list[Any]:
    """The few that weights' shapes do not show, and whose names Keras does not change."""
    names = "rate", "momentum", "negative_slope", "padding", "strides", "scale", "offset"
    found = [getattr(layer, name, None) for name in names]
    plain = [each for each in found if isinstance(each, int | float | str | tuple)]
    return [*plain, getattr(getattr(layer, "activation", None), "__name__", None)]
