"""The `Predictor` and the `Sampler`."""

import numpy as np
import pytest
from helpers import TASK, blocks, settings
from scipy.special import softmax

import r3cgan_tf
from r3cgan_tf.data.preprocessing import USUAL
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.methods import assembly
from r3cgan_tf.networks.classifiers import Classifier
from r3cgan_tf.tensors import to_unit

IMAGES = blocks(5)[0]


@pytest.fixture
def network():
    (method := assembly.build(settings(method="supervised"), TASK)).initialise()
    method.classifier.head.kernel.assign(300 * method.classifier.head.kernel)
    return method.classifier


@pytest.mark.parametrize("flip", [False, True])
def test_the_mirror_image_has_an_equal_say_only_with_flip(network, flip):
    plain, mirrored = (network(to_unit(x)).logits.numpy() for x in (IMAGES, IMAGES[:, :, ::-1]))
    assert np.abs(softmax(plain, 1) - softmax(mirrored, 1)).max() > 0.01
    found = Predictor(network, TASK, USUAL, flip=flip).probabilities(IMAGES)
    np.testing.assert_allclose(
        found, softmax((plain + mirrored) / 2 if flip else plain, 1), atol=1e-4
    )


def test_only_a_live_predictor_follows_its_network(network):
    fixed, live = (Predictor(network, TASK, USUAL, flip=False, live=each) for each in (False, True))
    before = fixed.probabilities(IMAGES)
    np.testing.assert_allclose(live.probabilities(IMAGES[:1]), before[:1], atol=1e-5)
    network.head.bias.assign([0, 0, 1e4])
    assert np.array_equal(fixed.probabilities(IMAGES), before)
    assert set(live.probabilities(IMAGES).argmax(axis=1)) == {2}


def test_a_list_may_hold_images_of_several_shapes_and_depths(network):
    predictor = Predictor(network, TASK, USUAL, flip=False)
    tall, colour = IMAGES[1].repeat(3, axis=0), IMAGES[2].repeat(3, axis=2)
    images = [IMAGES[0, ..., 0], tall, colour, IMAGES[3] / 255]
    singly = np.concatenate([predictor.predict([each]).probabilities for each in images])
    assert np.ptp(singly, axis=0).max() > 0.01
    np.testing.assert_allclose(predictor.predict(images).probabilities, singly, atol=1e-5)
    with pytest.raises(r3cgan_tf.UserError, match="x_train has images of several shapes"):
        r3cgan_tf.fit(images, [0, 1, 2, -1])


def test_a_run_opens_without_its_method_and_is_traced_once(trained, monkeypatch):
    monkeypatch.setattr(assembly, "build", None)
    traces, call = [], Classifier.call

    def counted(self, x, draws=None, training=False):
        traces.append(x.shape[0])
        return call(self, x, draws, training)

    monkeypatch.setattr(Classifier, "call", counted)
    model, images = r3cgan_tf.load(trained), blocks(1500, classes=5, size=12, channels=3)[0]
    many, one, none = (model.predict(images[:count]).probabilities for count in (1500, 1, 0))
    np.testing.assert_allclose(one, many[:1], atol=1e-5)
    assert traces == [None] and none.shape == (0, 5)
