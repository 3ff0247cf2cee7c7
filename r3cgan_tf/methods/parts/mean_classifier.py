"""A classifier with its teacher, and the views that it learns from. Methods share it."""

import itertools

import keras
import numpy as np
from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.contract import Batch, Method, Terms
from r3cgan_tf.networks.classifiers import CLASSIFIERS, Classifier, Prediction
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Draws, Tensor


def view(x: Tensor, s: Settings, draws: Draws) -> Tensor:
    """The light augmentation that every method's classifier gets."""
    x = augment.move(x, draws, flip=s.flip, shift=s.shift, warp=s.warp)
    return augment.jitter(x, draws, s.jitter)


def confidence_terms(method: Method, logits: Tensor, progress: Tensor) -> Terms:
    """Guesses should each be sure, and together have the labelled class shares."""
    s, ramp = method.settings, method.ramp(progress)
    return {
        "entropy": ramp * s.entropy_weight * losses.entropy(logits),
        "balance": ramp * s.balance_weight * losses.imbalance(logits, method.task.label_counts),
    }


class MeanClassifier:
    """The student trains; the teacher averages it (Eq. 7), sees plain images, and is served."""

    def __init__(self, settings: Settings, task: Task, suffix: str = "") -> None:
        self.settings = settings
        stages = CLASSIFIERS[settings.networks](task, settings.classifier_width)
        self.student = Classifier(
            f"classifier{suffix}", task, stages, settings.dropout, serves=False
        )
        self.teacher = Classifier(f"teacher{suffix}", task, stages, settings.dropout, serves=True)

    def update_teacher(self, step: Tensor) -> None:
        # Early on the average is shorter, or the teacher would be mostly its random start.
        decay = ops.minimum(self.settings.teacher_decay, step / (step + 10))
        pairs = zip(self.teacher.trainable_weights, self.student.trainable_weights, strict=True)
        for average, weight in pairs:
            follow(average, weight, decay)

    def keep_statistics(self, x: Tensor, draws: Draws) -> None:
        """For a method that has no other use for its teacher, whose batch norm must see data."""
        self.teacher(x[: self.settings.labelled_batch], draws=draws, training=True)

    def learn(self, batch: Batch, draws: Draws, *views: Tensor) -> tuple[Terms, list[Prediction]]:
        """One pass of the student: the labelled term, and what it says of each of the `views`."""
        x, targets = self.between_class(batch.x_l, batch.y_l, draws)
        out = self.student(ops.concatenate([x, *views]), draws=draws, training=True)
        edges = itertools.accumulate(each.shape[0] for each in (x, *views))
        said = [
            Prediction(out.logits[a:b], out.features[a:b]) for a, b in itertools.pairwise(edges)
        ]
        labelled = losses.cross_entropy(targets, out.logits[: x.shape[0]])
        return {"labelled": self.settings.labelled_weight * labelled}, said

    def between_class(self, x: Tensor, targets: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """Eq. 3-6: augmented images mixed with each other, and their mixed targets."""
        s = self.settings
        x = view(x, s, draws)
        if not s.r3_classifier:
            return x, targets
        mixed, share = augment.mix(s.mix, x, augment.partners(x), s.alpha, draws)
        return mixed, augment.blend(targets, augment.partners(targets), share)


class WithClassifier(Method):
    """A method that serves the teacher of a `MeanClassifier`, `c`."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.c = MeanClassifier(settings, task)
        self.players = {"classifier": [self.c.student]}
        self.followers = [self.c.teacher]
        self.classifier = self.c.teacher

    def update_followers(self, step: Tensor) -> None:
        self.c.update_teacher(step)


class Alignment(Network):
    """Keeps one class from swallowing its neighbours' pseudo-labels (Berthelot et al., 2020)."""

    DECAY = 0.98

    def __init__(self, task: Task, strength: float) -> None:
        super().__init__("alignment")
        self.strength = strength
        self.prior = np.array(task.label_counts, np.float32) / sum(task.label_counts)
        uniform = keras.initializers.Constant(1 / task.classes)
        self.usual = self.add_weight((task.classes,), uniform, name="usual", trainable=False)

    def call(self, logits: Tensor) -> Tensor:
        """Probabilities, lowered for classes that are predicted more than they are labelled."""
        if not self.strength:
            return ops.softmax(logits)
        follow(self.usual, ops.stop_gradient(ops.mean(ops.softmax(logits), axis=0)), self.DECAY)
        return ops.softmax(logits - self.strength * ops.log(self.usual / self.prior + 1e-6))
