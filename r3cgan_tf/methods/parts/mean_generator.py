"""A generator, and the moving average of it that is served."""

from typing import Any

import keras
from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Method, Part
from r3cgan_tf.methods.parts.mean_classifier import MeanClassifier
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.networks import generators
from r3cgan_tf.networks.average import Average
from r3cgan_tf.networks.given_roles import GivenGenerator
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor


class MeanGenerator(Part):
    def __init__(self, settings: Any, task: Task, by_class: bool = True) -> None:
        """The `settings` are `GeneratingByClass`, or without classes just `Generating`."""
        super().__init__()
        self.settings: options.Generating = settings
        self.classes = task.classes if by_class else 0
        s = settings
        sizes = {"shape": task.shape, "classes": self.classes, "latent": s.latent}
        self.live: Network
        if "generator" in s.given:
            self.live = GivenGenerator("generator", s.given["generator"](*sizes.values()), **sizes)
        else:
            gain, width = s.label_gain if by_class else 1.0, s.generator_width
            self.live = generators.generator("generator", s.networks, gain, width=width, **sizes)
        self.players["generator"] = [self.live]
        self.averages = [Average(self.live, "average_generator", self._decay)]
        self.average = self.averages[0].network

    def any_classes(self, count: int, draws: Draws) -> Tensor:
        if not self.classes:
            return ops.zeros((count, 0))
        return ops.one_hot(
            keras.random.randint((count,), 0, self.classes, seed=draws), self.classes
        )

    def noise(self, count: int, draws: Draws) -> Tensor:
        return keras.random.normal((count, self.settings.latent), seed=draws)

    def images(self, z: Tensor, y: Tensor, dtype: str) -> Tensor:
        return self.live(ops.cast(z, dtype), ops.cast(y, dtype), training=True)

    def batch(self, draws: Draws, dtype: str, y: Tensor = None) -> Pairs:
        """A step's generated images: of the first rows of `y`, or of any classes."""
        count = min(self.settings.generated_batch, self.settings.unlabelled_batch)
        y = self.any_classes(count, draws) if y is None else y[:count]
        return Pairs(self.images(self.noise(y.shape[0], draws), y, dtype), y)

    def _decay(self, step: Tensor) -> Tensor:
        span = self.settings.generator_average * step
        return span / (span + 1)


class WithGenerator(Method):
    """Starts a method off with a `MeanGenerator`, `g`, and a `MeanClassifier`, `c`."""

    class Options(options.Classifying, options.GeneratingByClass): ...

    def __init__(self, settings: options.Classifying, task: Task) -> None:
        super().__init__(settings, task)
        self.g = self.add(MeanGenerator(settings, task, self.by_class))
        self.c = self.add(MeanClassifier(settings, task))
        self.classifier, self.generator = self.c.teacher, self.g.average
