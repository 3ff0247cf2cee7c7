"""A generator, and the moving average of it that is served."""

import dataclasses

import keras
from keras import ops

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.pairs import Pairs
from r3cgan_tf.networks.generators import GENERATORS
from r3cgan_tf.networks.layers import follow
from r3cgan_tf.tensors import Draws, Tensor


class MeanGenerator:
    def __init__(self, settings: Settings, task: Task, by_class: bool = True) -> None:
        self.settings = s = settings
        task = task if by_class else dataclasses.replace(task, names=())
        self.classes = task.classes
        self.live, self.average = (
            GENERATORS[s.networks](name, task, s.generator_width, s.latent, s.label_gain)
            for name in ("generator", "average_generator")
        )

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

    def update_average(self, step: Tensor) -> None:
        span = self.settings.generator_average * step
        for average, weight in zip(self.average.weights, self.live.weights, strict=True):
            follow(average, weight, span / (span + 1))


class WithGenerator(WithClassifier):
    """A method that also serves the average of a `MeanGenerator`, `g`."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.g = MeanGenerator(settings, task, self.by_class)
        self.players = {"generator": [self.g.live]} | self.players
        self.followers.append(self.g.average)
        self.generator = self.g.average

    def update_followers(self, step: Tensor) -> None:
        super().update_followers(step)
        self.g.update_average(step)
