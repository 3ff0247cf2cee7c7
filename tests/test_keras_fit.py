"""`r3cgan_tf.build` under Keras's own `fit`, and Keras's callbacks on `r3cgan_tf.fit`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import SMALLEST, TINY, blocks, examples, same_weights, stopping_at

import r3cgan_tf
from r3cgan_tf import UserError

IMAGES, LABELS = blocks(64)
FEW = np.where(np.arange(64) >= 57, LABELS, -1)  # all in the last batch
PAIRS = tf.data.Dataset.from_tensor_slices((IMAGES, FEW))
SETTINGS = {name: value for name, value in TINY.items() if name != "steps"}
ALONE = SETTINGS | {"method": "supervised", "optimizer": "adam"}


def build(classes=3, **changes):
    return r3cgan_tf.build((8, 8, 1), classes, **ALONE | changes)


def spied(game):
    """The inputs and the stage of each step that it takes."""
    steps, step = [], game.driver.step
    game.driver.step = lambda inputs, stage: steps.append((inputs, stage)) or step(inputs, stage)
    return steps


def test_the_whole_game_learns_and_becomes_a_run(tmp_path):
    game = r3cgan_tf.build((8, 8, 1), ["x", "y", "z"], **SETTINGS)
    assert isinstance(game, keras.Model) and game.compiled
    callbacks = [
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TensorBoard(tmp_path / "board"),
        keras.callbacks.ModelCheckpoint(tmp_path / "game.keras", save_freq=100),
    ]
    tests = tf.data.Dataset.from_tensor_slices((IMAGES, LABELS)).batch(32)
    history = game.fit(
        PAIRS.batch(15), epochs=20, validation_data=tests, callbacks=callbacks
    ).history
    players = {f"{player}_loss" for player in ("generator", "classifier", "discriminators")}
    assert set(history) == {"loss", "val_loss", "val_accuracy", *players}
    assert history["val_accuracy"][-1] > 0.9
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 21
    said = game.predict(IMAGES, verbose=0)
    partly = game.evaluate(PAIRS.batch(16), verbose=0, return_dict=True)["accuracy"]
    assert partly == pytest.approx(np.mean(said.argmax(1)[57:] == LABELS[57:]))
    loaded = keras.saving.load_model(tmp_path / "game.keras")
    assert np.array_equal(loaded.predict(IMAGES, verbose=0), said)
    game.trained().save(tmp_path / "run")
    model = r3cgan_tf.load(tmp_path / "run")
    np.testing.assert_allclose(model.predict(IMAGES).probabilities, said, atol=1e-5)
    assert model.step == 100 and model.sample("y").shape == (1, 8, 8, 1)


@pytest.mark.parametrize(
    ("data", "length"),
    [
        (PAIRS.batch(16), {}),
        (PAIRS.filter(lambda *_: True).batch(16), {}),
        (PAIRS.batch(16).repeat(), {"steps_per_epoch": 4}),
    ],
)
def test_stages_and_schedules_stretch_to_each_call(data, length):
    steps = spied(game := build(method="m1", **SMALLEST))
    game.fit(data, epochs=2, verbose=0, **length)
    game.fit(data, verbose=0, **length)
    places = [(stage, float(inputs.progress)) for inputs, stage in steps]
    assert places == [(s, i / n) for n in (4, 2) for s in (0, 1) for i in range(n)]
    assert [inputs.step for inputs, _ in steps] == list(range(12))
    assert game.method.task.label_counts == (3, 2, 2)


def test_each_step_has_one_shape_and_true_labels_from_wherever_they_were():
    steps = spied(game := build())
    game.fit(PAIRS.batch(15), verbose=0)
    for (x_l, y_l, x_u, y_u, *_), *_ in (inputs for inputs, _ in steps):
        rows = (x_l[:, None] == IMAGES).all(axis=(2, 3, 4)).argmax(axis=1)
        assert np.array_equal(y_l, FEW[rows]) and y_l.min() >= 0 and len(x_u) == len(y_u) == 15
    assert np.array_equal(steps[-1][0].images.x_u[:4], IMAGES[60:])


def test_keras_backs_it_up_and_restores_it(tmp_path):
    def crash(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    backup, crashing = keras.callbacks.BackupAndRestore, keras.callbacks.LambdaCallback
    with pytest.raises(KeyboardInterrupt):
        callbacks = [backup(tmp_path / "backup"), crashing(on_epoch_begin=crash)]
        build().fit(PAIRS.batch(16), epochs=4, callbacks=callbacks, verbose=0)
    steps = spied(game := build())
    game.fit(PAIRS.batch(16), epochs=4, callbacks=[backup(tmp_path / "backup")], verbose=0)
    assert [(i.step, i.progress) for i, _ in steps] == [(step, step / 16) for step in range(8, 16)]
    assert game.optimizers["classifier"].iterations == 16


def test_mistakes_are_named():
    game, rates = build(), keras.callbacks.ReduceLROnPlateau()
    for message, data, options in [
        ("tf.data.Dataset", IMAGES, {}),
        ("uint8", PAIRS.map(lambda x, y: (x / 255, y)).batch(8), {}),
        ("batches", PAIRS, {}),
        ("from 0 to 2", PAIRS.map(lambda x, y: (x, y + 2)).batch(8), {}),
        ("has a label", PAIRS.take(9).batch(8), {}),
        ("steps_per_epoch", PAIRS.batch(8).repeat(), {}),
        ("own schedule", PAIRS.batch(8), {"callbacks": [rates]}),
    ]:
        with pytest.raises(UserError, match=message):
            game.fit(data, **options)
    with pytest.raises(UserError, match="compiled already"):
        game.compile("adam")
    for message, changes in {"no minutes": {"minutes": 1}, "classes": {"classes": 1}}.items():
        with pytest.raises(UserError, match=message):
            build(**changes)


def test_the_clocked_loop_calls_callbacks_and_one_can_stop_it(tmp_path):
    def fit(name, *callbacks):
        parts = IMAGES, FEW, IMAGES ^ 1, LABELS
        return r3cgan_tf.fit(
            *parts, run_dir=tmp_path / name, callbacks=callbacks, steps=10, **ALONE
        )

    calls, history = [], keras.callbacks.History()
    names = "train_begin", "epoch_begin", "train_batch_end", "epoch_end", "train_end"
    hooks = {f"on_{name}": lambda *a, name=name, **_: calls.append(name) for name in names}
    writers = [
        keras.callbacks.TensorBoard(tmp_path / "board"),
        keras.callbacks.ModelCheckpoint(
            tmp_path / "epoch{epoch}.weights.h5", save_weights_only=True
        ),
    ]
    fit("whole", history, keras.callbacks.LambdaCallback(**hooks), *writers)
    assert len(list(tmp_path.glob("*.h5"))) == 3 and list(tmp_path.glob("board/train/events*"))
    epochs = (["epoch_begin", *["train_batch_end"] * n, "epoch_end"] for n in (4, 4, 2))
    assert calls == ["train_begin", *(name for epoch in epochs for name in epoch), "train_end"]
    assert history.epoch == [0, 1, 2] and set(history.history) == {"loss", "classifier_loss"}

    stopped = fit("stopped", keras.callbacks.EarlyStopping("loss", min_delta=100, patience=1))
    assert (stopped.step, stopped.summary) == (8, None)
    assert fit("stopped", stopping_at(1)).step == 9 and fit("stopped").summary["steps"] == 10
    assert same_weights(tmp_path / "whole", tmp_path / "stopped")


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own, fitted = examples("keras.md")
    exec(own.replace("minutes=1", "steps=2, method='supervised'"), {})
    assert keras.saving.load_model("classifier.keras")(IMAGES / 255).logits.shape == (64, 10)
    exec(
        fitted.replace("epochs=20", "epochs=1").replace(", 10)", ", 10, method='m2')"), names := {}
    )
    assert names["probabilities"].shape == (1797, 10) and names["model"].sample(3).any()
