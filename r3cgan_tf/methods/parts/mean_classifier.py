"""A classifier with its teacher, and the views that it learns from. Methods share it."""

import itertools

from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Settings, Task
from r3cgan_tf.methods.contract import Batch, Method, Terms
from r3cgan_tf.networks.classifiers import CLASSIFIERS, Classifier, Prediction
from r3cgan_tf.networks.layers import follow
from r3cgan_tf.tensors import Draws, Tensor


def view(x: Tensor, s: Settings, draws: Draws) -> Tensor:
    """The light augmentation that every method's classifier gets."""
    x = augment.move(x, draws, flip=s.flip, shift=s.shift, warp=s.warp)
    return augment.jitter(x, draws, s.jitter)


class Student:
    """A classifier in training."""

    def __init__(self, settings: Settings, task: Task, name: str = "classifier") -> None:
        self.settings = settings
        self._layers = CLASSIFIERS[settings.networks](task, settings.classifier_width)
        self.student = Classifier(name, task, self._layers, settings.dropout, serves=False)

    def see(self, draws: Draws, *views: Tensor) -> list[Prediction]:
        """What the student says of each of the `views`, from one pass over them all."""
        out = self.student(ops.concatenate(list(views)), draws=draws, training=True)
        edges = itertools.pairwise(itertools.accumulate((x.shape[0] for x in views), initial=0))
        return [Prediction(out.logits[a:b], out.features[a:b]) for a, b in edges]

    def labelled_term(self, targets: Tensor, logits: Tensor) -> Terms:
        return {"labelled": self.settings.labelled_weight * losses.cross_entropy(targets, logits)}

    def learn(self, batch: Batch, draws: Draws, *views: Tensor) -> tuple[Terms, list[Prediction]]:
        """The labelled term, and what the student says of each of the `views` in the same pass."""
        x, targets = self.between_class(batch.x_l, batch.y_l, draws)
        labelled, *said = self.see(draws, x, *views)
        return self.labelled_term(targets, labelled.logits), said

    def between_class(self, x: Tensor, targets: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """Eq. 3-6: augmented images mixed with each other, and their mixed targets."""
        s = self.settings
        x = view(x, s, draws)
        if not s.r3_classifier:
            return x, targets
        mixed, share = augment.mix(s.mix, x, augment.partners(x), s.alpha, draws)
        return mixed, augment.blend(targets, augment.partners(targets), share)


class MeanClassifier(Student):
    """The student trains; the teacher averages it (Eq. 7), sees plain images, and is served."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.teacher = Classifier("teacher", task, self._layers, settings.dropout, serves=True)

    def update_teacher(self, step: Tensor) -> None:
        # Early on the average is shorter, or the teacher would be mostly its random start.
        decay = ops.minimum(self.settings.teacher_decay, step / (step + 10))
        pairs = zip(self.teacher.trainable_weights, self.student.trainable_weights, strict=True)
        for average, weight in pairs:
            follow(average, weight, decay)

    def keep_statistics(self, x: Tensor, draws: Draws) -> None:
        """For a method that has no other use for its teacher, whose batch norm must see data."""
        self.teacher(x[: self.settings.labelled_batch], draws=draws, training=True)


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
