"""Generators, classifiers and discriminators, as `keras.Model`s for any backend.

Importing this lets `keras.saving.load_model` find their classes.
"""

from r3cgan_tf.networks import (
    classifiers,
    dense,
    discriminators,
    generators,
    given_roles,
    pretrained,
)
from r3cgan_tf.networks.groups import Group

__all__ = [
    "Group",
    "classifiers",
    "dense",
    "discriminators",
    "generators",
    "given_roles",
    "pretrained",
]
