"""From images to classes. Commands, the API, metrics and exporters all classify through this."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from r3cgan_tf.config import Task
from r3cgan_tf.data.arrays import as_images, differ_in_shape, fitted
from r3cgan_tf.data.dataset import Split
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.inference.compiled import Compiled, pieces
from r3cgan_tf.inference.feature_cache import FeatureCache
from r3cgan_tf.inference.predictions import Predictions
from r3cgan_tf.methods.contract import Served
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support.progress import progress_bar
from r3cgan_tf.tensors import Tensor, flat, to_unit
from r3cgan_tf.trust.appraisal import Appraisal

_SERVED = ("probabilities", "novelty", "unknown")  # the outputs that users get

_READ_AT_ONCE = 256
_NONE = Appraisal()


def mirrors(task: Task, flip: bool) -> bool:
    """A second view would make a backbone twice as slow."""
    return flip and not task.backbone


class Answers(NamedTuple):
    logits: Tensor  # calibrated
    probabilities: Tensor
    features: Tensor  # the last hidden layer, of unit length
    novelty: Tensor | None


def classify(network: Served, flip: bool, images: Tensor, appraisal: Appraisal = _NONE) -> Answers:
    """Of uint8 images. With `flip`, the mirror image has an equal say."""
    x = to_unit(images)
    views = [x, ops.flip(x, axis=2)] if flip else [x]
    return _agreed([network(view) for view in views], appraisal)


def _agreed(said: list[Tensor], appraisal: Appraisal) -> Answers:
    scores: list[Tensor] = [getattr(each, "logits", each) for each in said]
    logits = functools.reduce(ops.add, scores) * (appraisal.scale / len(said))
    hidden = [getattr(each, "features", own) for each, own in zip(said, scores, strict=True)]
    features = flat(functools.reduce(ops.add, hidden))
    features = features * ops.rsqrt(ops.sum(features * features, axis=1, keepdims=True) + 1e-12)
    novelty = None
    if centres := appraisal.centres:
        novelty = 1 - ops.max(ops.matmul(features, centres.directions.T), axis=1)
    return Answers(logits, ops.softmax(logits), features, novelty)


class Predictor:
    """Preprocessing, a network and its calibration, in float32.

    A `live` one follows the network as it trains.
    """

    def __init__(
        self,
        network: Served,
        task: Task,
        preprocessing: Preprocessing,
        appraisal: Appraisal = _NONE,
        *,
        flip: bool,
        live: bool = False,
    ) -> None:
        self.network, self.preprocessing, self.appraisal = network, preprocessing, appraisal
        self.classes, self.shape = task.names, task.classifier_shape
        self.flip = mirrors(task, flip)
        fixed = not (live or task.backbone)  # as constants, a backbone takes gigabytes to compile
        self.compiled = Compiled(
            self.outputs, [(self.shape, "uint8")], network.weights, fixed=fixed
        )
        self._labels, self._live = np.array(task.names), live
        if all(n.isdecimal() and len(n) < 19 and n == str(int(n)) for n in task.names):
            self._labels = self._labels.astype(np.int64)

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        return self._by_name(classify(self.network, self.flip, images, self.appraisal))

    def _by_name(self, answers: Answers) -> dict[str, Tensor]:
        found = answers._asdict()
        if centres := self.appraisal.centres:
            return found | {"unknown": ops.greater(found["novelty"], centres.unknown)}
        return {name: each for name, each in found.items() if each is not None}

    def served(self, images: Tensor) -> dict[str, Tensor]:
        """What an export gives, for use inside its graph."""
        found = self.compiled.in_graph(images)
        return {name: found[name] for name in _SERVED if name in found}

    def predict(self, images: ArrayLike) -> Predictions:
        how = self.preprocessing
        if differ_in_shape(images):
            singly = (as_images(np.asarray(each)[None], "images", how) for each in images)
            images = np.concatenate([fitted(each, *self.shape[1:], how) for each in singly])
        found = self._answers(as_images(images, "images", how), _SERVED)
        chances = found["probabilities"]
        said = Predictions(self._labels[chances.argmax(axis=1)], chances.max(axis=1), chances)
        said.novelty = found.get("novelty", np.full(len(chances), np.nan, np.float32))
        said.unknown = found.get("unknown", np.zeros(len(chances), bool))
        return said

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 images of any size are resized as the training images were."""
        return self._answers(pixels, ("probabilities",))["probabilities"]

    def _answers(self, pixels: np.ndarray, wanted: Sequence[str]) -> dict[str, np.ndarray]:
        if not len(pixels):
            one = self._answers(np.zeros((1, *self.shape), np.uint8), wanted)
            return {name: each[:0] for name, each in one.items()}
        some = (pixels[rows] for rows in pieces(len(pixels), self.shape[0]))
        said = (self._of_piece(fitted(x, *self.shape[1:], self.preprocessing)) for x in some)
        return _joined({name: own[name] for name in wanted if name in own} for own in said)

    def _of_piece(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """A picture that a backbone has studied needs only the head."""
        if self._studied is None:
            return dict(self.compiled(pixels))
        cache, head = self._studied
        features, new = cache.recall(pixels)
        if len(new):
            features[new] = self.compiled(pixels[new])["features"]
        return dict(head(features))

    @functools.cached_property
    def _studied(self) -> tuple[FeatureCache, Compiled] | None:
        """Features from bfloat16 are not used, or an answer would depend on what is cached."""
        network = self.network
        if self._live or not isinstance(network, PretrainedClassifier):
            return None

        def of_features(features: Tensor) -> dict[str, Tensor]:
            said = Prediction(network.head(features), features)
            return self._by_name(_agreed([said], self.appraisal))

        head = Compiled(of_features, [((network.units,), "float32")], network.head.weights)
        return FeatureCache(network, "float32"), head

    def on(self, split: Split, rows: np.ndarray, *wanted: str) -> list[np.ndarray]:
        """Those of the `Answers`, for those images."""
        found = []
        with progress_bar("Classifying", total=len(rows), delay=5) as bar:
            for some in np.split(rows, range(_READ_AT_ONCE, len(rows), _READ_AT_ONCE)):
                pictures = split.pictures(some, self.shape, self.preprocessing)
                found.append(self._answers(pictures, wanted))
                bar.update(len(some))
        return list(_joined(found).values())

    def likeliest(self, split: Split, stride: int = 1) -> np.ndarray:
        """The number of each image's class, or of each `stride`-th's."""
        (logits,) = self.on(split, np.arange(0, len(split.labels), stride), "logits")
        return np.asarray(logits.argmax(axis=1))

    def error_percent(self, split: Split, at_most: int | None = None) -> float:
        stride = -(-len(split.labels) // at_most) if at_most else 1
        wrong = self.likeliest(split, stride) != split.labels[::stride]
        return 100 * float(np.mean(wrong))


def _joined(several: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    parts = list(several)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
