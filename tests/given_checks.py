"""A user's three networks, and `build`, in a process of their own: on replicas, or under JAX."""

import contextlib
import sys
from pathlib import Path

import numpy as np
from helpers import TINY, blocks, same_weights, stopping_at, weights

import r3cgan_tf
from r3cgan_tf.training.cluster import join

REPLICAS, HOME = int(sys.argv[1]), Path(sys.argv[2])
strategy = join(REPLICAS).strategy

import keras  # noqa: E402
import own_networks  # noqa: E402
import tensorflow as tf  # noqa: E402

IMAGES, LABELS = blocks(64)
FEW = np.where(np.arange(64) < 9, LABELS, -1)
# Of the methods that have a place for all three, sngan is the quickest to trace.
QUICK = TINY | {"method": sys.argv[3]} | ({"optimizer": "adam"} if sys.argv[3] == "sngan" else {})

# Made outside any strategy's scope, as a user's model would be.
model = own_networks.classifier((8, 8, 1), 3)
given, trainers = own_networks.ALL | {"classifier": model}, []


class Keep(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        trainers.append(self.model)


def fit(name, *callbacks, **networks):
    options = {"run_dir": HOME / name, "replicas": REPLICAS, "callbacks": callbacks}
    return r3cgan_tf.fit(IMAGES, FEW, **QUICK | {"steps": 80}, **options, **networks)


def check_replicas_agree(trainer):
    assert trainer.driver.replicas == REPLICAS
    for name, variable in trainer.state().items() if strategy else ():
        assert np.array_equal(*strategy.experimental_local_results(variable.value)), name


whole = fit("whole", Keep(), **given)
assert np.mean(whole.predict(IMAGES).labels == LABELS) > 0.9
check_replicas_agree(trainers[0])
assert fit("stopped", stopping_at(5), **given).step == 5
fit("stopped")
assert same_weights(HOME / "whole", HOME / "stopped")
assert np.array_equal(weights(HOME / "whole")["classifier/weight0"], model.weights[0].numpy())

if strategy:
    student = trainers[0].method.c.student
    assert not np.array_equal(*strategy.experimental_local_results(student.seeds.state.value))

with strategy.scope() if strategy else contextlib.nullcontext():
    settings = {name: value for name, value in QUICK.items() if name != "steps"}
    game = r3cgan_tf.build((8, 8, 1), 3, classifier=own_networks.classifier, **settings)
data = tf.data.Dataset.from_tensor_slices((IMAGES, FEW)).shuffle(64, seed=0).batch(15)
tests = tf.data.Dataset.from_tensor_slices((IMAGES, LABELS)).batch(32)
history = game.fit(data, epochs=16, validation_data=tests, validation_freq=8, verbose=0).history
assert history["val_accuracy"][-1] > 0.9 and len(history["generator_loss"]) == 16
assert np.mean(game.trained().predict(IMAGES).labels == LABELS) > 0.9
check_replicas_agree(game)
