"""From a run's settings to its method, with its networks made."""

import contextlib
import dataclasses
import inspect
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import registry
from r3cgan_tf.methods.conditional.photo_game import PhotoGame
from r3cgan_tf.methods.contract import Method
from r3cgan_tf.methods.parts.guided import Guided
from r3cgan_tf.networks.given import Given

Maker = Callable[..., keras.Model]  # of (image shape, classes, latent)


def makers(given: Mapping[str, Any]) -> dict[str, Maker]:
    """From models, and from functions that take as many of a `Maker`'s arguments as they like."""

    def maker(role: str, source: Any) -> Maker:
        if isinstance(source, keras.Layer) or not callable(source):
            return lambda *_: source
        parameters = inspect.signature(source).parameters.values()
        if any(p.kind == p.VAR_POSITIONAL for p in parameters):
            return source
        count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        if count > 3:
            raise UserError(f"The {role}'s function may take (image_shape, classes, latent).")
        return lambda *facts: source(*facts[:count])

    return {role: maker(role, source) for role, source in given.items()}


def build(settings: Settings, task: Task) -> Method:
    kind = registry.named(settings.method)
    with _seeded(settings.seed):
        if task.backbone and "latent" in settings.options():  # so it has a generator
            facts: Any = settings, dataclasses.replace(task, backbone=None)
            game = PhotoGame(*facts, critic=task.critic) if task.critic else kind(*facts)
            method: Method = Guided(game, task.backbone)
        else:
            method = kind(settings, task)
    if unused := sorted(set(settings.given) - set(given_networks(method))):
        raise UserError(
            f"--method={settings.method} has no place for a {unused[0]} of your own. "
            "Leave it out, or choose another method."
        )
    return method


def given_networks(method: Method) -> dict[str, Given]:
    """The first of each role."""
    found = [each for each in method.networks() if isinstance(each, Given)]
    return {each.role: each for each in reversed(found) if each.role in method.settings.given}


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras's layers take the seeds of their first weights from Python's generator."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)
