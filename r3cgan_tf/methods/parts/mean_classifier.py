"""A classifier in training, and its moving average."""

import itertools

from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Method, Part, Terms
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.average import Average
from r3cgan_tf.networks.classifiers import Classifier, Prediction
from r3cgan_tf.networks.given_roles import GivenClassifier
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.tensors import Draws, Tensor


def labelled_term(s: options.Labelled, targets: Tensor, logits: Tensor) -> Terms:
    return {"labelled": s.labelled_weight * losses.cross_entropy(targets, logits)}


def summed(*each: Terms) -> Terms:
    """The terms of several students, which are one player."""
    return {name: sum(terms[name] for terms in each) for name in each[0]}


def mean_teacher(student: Network, name: str, s: options.Classifying) -> Average:
    def decay(step: Tensor) -> Tensor:
        """Early on the average is shorter, or the teacher would be mostly its random start."""
        return ops.minimum(s.teacher_decay, step / (step + 10))

    return Average(student, name, decay, own_statistics=True)


def _network(name: str, s: options.Classifying, task: Task) -> Network:
    sizes = task.shape, task.classes
    if task.backbone:
        return PretrainedClassifier(name, task.backbone.trunk, task.classes)
    if "classifier" in s.given:
        return GivenClassifier(name, s.given["classifier"](*sizes, 0), *sizes, serves=False)
    return Classifier(name, s.networks, *sizes, s.classifier_width, s.dropout, serves=False)


class Student(Part):
    def __init__(self, settings: options.Classifying, task: Task, name: str = "classifier") -> None:
        super().__init__()
        self.settings, self.student = settings, _network(name, settings, task)
        self.players["classifier"] = [self.student]

    def see(self, draws: Draws, *views: Tensor) -> list[Prediction]:
        """What the student says of each of the `views`, from one pass over them all."""
        out = self.student(ops.concatenate(list(views)), draws=draws, training=True)
        edges = itertools.pairwise(itertools.accumulate((x.shape[0] for x in views), initial=0))
        return [Prediction(out.logits[a:b], out.features[a:b]) for a, b in edges]

    def learn(self, batch: Batch, draws: Draws, *views: Tensor) -> tuple[Terms, list[Prediction]]:
        """The labelled term, and what the student says of each of the `views` in the same pass."""
        x, targets = self.between_class(batch.x_l, batch.y_l, draws)
        labelled, *said = self.see(draws, x, *views)
        return labelled_term(self.settings, targets, labelled.logits), said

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

    def __init__(self, settings: options.Classifying, task: Task, suffix: str = "") -> None:
        super().__init__(settings, task, f"classifier{suffix}")
        self.averages = [mean_teacher(self.student, f"teacher{suffix}", settings)]
        self.teacher = self.averages[0].network

    def keep_statistics(self, x: Tensor, draws: Draws) -> None:
        """For a method that has no other use for its teacher, whose batch norm must see data."""
        self.teacher(x[: self.settings.labelled_batch], draws=draws, training=True)

    def weak_guess(self, x: Tensor, draws: Draws) -> Tensor:
        """The student's logits for a shifted view, as a target. It keeps the statistics too."""
        self.keep_statistics(x, draws)
        weak = augment.move(x, draws, flip=self.settings.flip, shift=self.settings.shift)
        return ops.stop_gradient(self.student(weak, training=True).logits)


class WithClassifier(Method):
    """Starts a method off with a `MeanClassifier`, `c`."""

    Options = options.Classifying

    def __init__(self, settings: options.Classifying, task: Task) -> None:
        super().__init__(settings, task)
        self.c = self.add(MeanClassifier(settings, task))
        self.classifier = self.c.teacher
