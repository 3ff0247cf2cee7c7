"""Run by test_replicas.py in its own process: as two logical CPUs, or as each of two workers."""

import sys

import numpy as np
from helpers import inputs, settings, trainer

from r3cgan_tf.training.cluster import join

cluster = join(int(sys.argv[1]))

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

from r3cgan_tf.tensors import Draws  # noqa: E402

BATCH = inputs(known=True)


def driver(strategy, **changes):
    return trainer(settings(precision="float32", **changes), strategy).driver


def on_each(made, function, batch=BATCH):
    """The vector that `function` gives on each replica of the job, as rows."""

    def rows(inputs):
        own = tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in function(inputs)], 0)
        placed = tf.one_hot(made.replica(), made.replicas)[:, None] * own
        return tf.distribute.get_replica_context().all_reduce("SUM", placed)

    found = tf.function(lambda: made.on_replicas(rows, batch), autograph=False)()
    return made.strategy.experimental_local_results(found)[0].numpy()


def state(made):
    return on_each(made, lambda _: [v.value for v in made.trainer.state().values()])


def gradient(made):
    return on_each(made, lambda b: made.trainer.player_gradients(b)[0]["classifier"]).sum(axis=0)


# With no random augmentation, two halves of a batch must give the whole batch's gradient.
plain = {"method": "supervised", "shift": 0, "warp": 0, "r3_classifier": False}
one, two = (gradient(driver(strategy, **plain)) for strategy in (None, cluster.strategy))
assert np.abs(one).max() > 0.01
np.testing.assert_allclose(two, one, atol=1e-4)

game = driver(cluster.strategy)
assert game.replicas == 2
assert np.array_equal(
    on_each(game, lambda share: [share.images.x_u]).ravel(), BATCH.images.x_u.ravel()
)
noise = on_each(game, lambda b: [keras.random.normal((9,), seed=Draws(0, b.step, game.replica()))])
assert not np.any(noise[0] == noise[1])

start = state(game)
for _ in range(3):
    assert np.isfinite(game.step(BATCH)).all()
before = state(game)
assert np.array_equal(*before) and not np.array_equal(start, before)

# Infinity on the second replica alone, from a label that only its share of the batch has.
method, play = game.trainer.method, game.trainer.method.play


def spoilt(batch, draws, progress):
    outcome = play(batch, draws, progress)
    outcome.losses["classifier"]["labelled"] /= tf.reduce_min(tf.reduce_sum(batch.y_l, 1))
    return outcome


method.play = spoilt
game.attach(game.trainer)
one_less = BATCH.images._replace(y_l=np.append(BATCH.images.y_l[:7], np.int32(-1)))
assert not np.isfinite(game.step(BATCH._replace(images=one_less))).all()
game.undo()
assert np.array_equal(state(game), before)
cluster.total([0])
