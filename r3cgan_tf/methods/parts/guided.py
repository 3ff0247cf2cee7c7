"""A conditional GAN beside a pretrained C, whose guesses are the labels that the game sees."""

import dataclasses
import itertools

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Backbone
from r3cgan_tf.methods.contract import Batch, Method, Outcome, Stage, Tuning
from r3cgan_tf.methods.parts.mean_classifier import mean_teacher
from r3cgan_tf.methods.parts.memory import TABLE
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.layers import Layer, Network
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.tensors import Draws, Tensor

TUNING_SHARE = 0.3  # of the steps or the time


class Table(Network):
    """C's class for each training image, or -1 where it has not seen it, and its confidence."""

    def __init__(self, images: int) -> None:
        super().__init__(TABLE)
        self.rows = Layer("rows")
        self.labels, self.confidence = (
            self.rows.add_weight((images,), "zeros", name=name, trainable=False)
            for name in ("labels", "confidence")
        )


class Guided(Method):
    """C is served. A small classifier of the `game`'s own learns its guesses, and guides G.

    So no gradient of G passes through the backbone, and a step pays nothing for it.
    """

    def __init__(self, game: Method, backbone: Backbone) -> None:
        super().__init__(game.settings, dataclasses.replace(game.task, backbone=backbone))
        self.game, self.guesses = self.add(game), Table(game.task.images)
        self.generator, self.collapse_remedy = game.generator, game.collapse_remedy
        self.classifier = self.student = PretrainedClassifier(
            "pretrained", backbone.trunk, game.task.classes
        )
        self.followers.append(self.guesses)
        self.fine_tunes = backbone.fine_tuned
        if self.fine_tunes:
            self.players["pretrained"] = [self.student]
            self.averages.append(mean_teacher(self.student, "pretrained_teacher", game.settings))
            self.classifier = self.averages[-1].network
        else:
            self.followers.append(self.student)

    def stages(self) -> list[Stage]:
        """The game's small classifier is not served, so it gets no head start on G."""
        own = list(itertools.dropwhile(lambda s: s.players == ["classifier"], self.game.stages()))
        if not self.fine_tunes:
            return own
        later = (stage._replace(end=1 - (1 - stage.end) * (1 - TUNING_SHARE)) for stage in own)
        return [Stage(TUNING_SHARE, self.tune, [("pretrained",)]), *later]

    def tune(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        """C learns to give changed views their labels, and its own surest guesses."""
        x = view(ops.concatenate([batch.x_l, batch.x_u]), self.settings, draws)
        labelled, others = ops.split(self.student(x).logits, [batch.x_l.shape[0]])
        terms = {
            "labelled": losses.cross_entropy(batch.y_l, labelled),
            "guessed": losses.cross_entropy(batch.y_u, others),
        }
        return Outcome({"pretrained": terms}, {})

    def tuning(self, player: str) -> Tuning:
        if player == "pretrained":
            return Tuning(self.settings.classifier_lr)
        return self.game.tuning(player)

    def classifies_in(self, stage: int) -> bool:
        return True

    def update_followers(self, step: Tensor) -> None:
        self.game.update_followers(step)

    def critic_features(self, x: Tensor) -> Tensor | None:
        return self.game.critic_features(x)
