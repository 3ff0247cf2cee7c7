import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from r3cgan_tf.config import Task
from r3cgan_tf.data import catalogue
from r3cgan_tf.methods.registry import FILES
from r3cgan_tf.runs import presets

ROOT = Path(__file__).parent.parent
TINY = {
    "preset": "cpu",
    "generator_width": 8,
    "classifier_width": 8,
    "discriminator_width": 8,
    "latent": 8,
    "labelled_batch": 8,
    "unlabelled_batch": 16,
    "generated_batch": 8,
    "mixed_batch": 4,
    "steps": 4,
}
SMALLEST = {
    "generator_width": 4,
    "classifier_width": 4,
    "discriminator_width": 4,
    "pretraining": 0.5,
}


TASK = Task(8, 1, ("a", "b", "c"), (3, 3, 2), 24)
# One of each kind: by class; two stages, no class and `Composed`; no generator.
SOME_METHODS = ("r3cgan", "dcgan", "vat")


def sweep(names=FILES, always=SOME_METHODS):
    """Parameters for a test. Only those that are `always` run are in `make test`."""
    return [pytest.param(name, marks=[] if name in always else pytest.mark.sweep) for name in names]


def settings(preset="cpu", **changes):
    return presets.resolve(preset, TINY | changes)


def trainer(settings, strategy=None, task=TASK):
    """Initialised."""
    from r3cgan_tf.training.trainer import Trainer, scope

    with scope(strategy):
        made = Trainer(settings, task)
    made.method.initialise()
    return made


def inputs(step=3, progress=0.5, known=False):
    """Eight labelled images and sixteen others, whose labels may be `known`."""
    from r3cgan_tf.training.drivers import Images, Inputs

    images, labels = blocks(24)
    labels, rows = labels.astype(np.int32), np.arange(24, dtype=np.int32)
    others = labels[8:] if known else np.full(16, -1, np.int32)
    parts = Images(images[:8], labels[:8], images[8:], others, rows[:8], rows[8:])
    return Inputs(parts, np.int32(step), np.float32(progress))


def stopping_at(step):
    """A callback that ends a call of `r3cgan_tf.fit` after so many steps."""
    import keras

    class Stop(keras.callbacks.Callback):
        left = step

        def on_train_batch_end(self, batch, logs=None):
            self.left -= 1
            self.model.stop_training = not self.left

    return Stop()


def as_flags(values):
    return [f"--{name}={value}" for name, value in values.items()]


def blocks(count, classes=3, size=8, channels=1):
    """Noisy images whose class is the height of a bright band."""
    labels = np.arange(count) % classes
    images = np.random.default_rng(1).integers(0, 60, (count, size, size, channels), np.uint8)
    images[np.arange(size) < (labels[:, None] + 1) * size / (classes + 1)] += 180
    return images, labels


def write_image(path, colour=(200, 30, 30), size=(8, 8), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, **options)


def write_tree(root, *names, size=(8, 8)):
    """An image of its own colour at each name."""
    for index, name in enumerate(names):
        write_image(root / name, (index % 256, index // 256, 200), size, format="PNG")
    return root


def load(path, **options):
    return catalogue.load(catalogue.Request(str(path), **options), seed=0)


def labels(data, split):
    names = [*data.classes, None]
    return {file: names[label] for file, label in zip(split.files, split.labels, strict=True)}


def write_marked(root, text):
    """Files as `name=class`, with ? for none, then :test or :val; or `name=x` if it is left out.

    Returns what `reading` must give for them.
    """
    expected = dict(word.replace("~", " ").rsplit("=", 1) for word in text.split())
    write_tree(root, *expected)
    return expected


def reading(data, wrapping=""):
    found = {each.file: "x" for each in data.skipped if each.file.endswith(".png")}
    for split, mark in ((data.train, ""), (data.validation, ":val"), (data.test, ":test")):
        found |= {file: (label or "?") + mark for file, label in labels(data, split).items()}
    return {file.removeprefix(wrapping): mark for file, mark in found.items()}


@contextlib.contextmanager
def started(*arguments, **environment):
    """A Python process, which is killed when the block ends."""
    command, env = [sys.executable, *map(str, arguments)], os.environ | environment
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=env, cwd=ROOT, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def python(*arguments, **environment):
    with started(*arguments, **environment) as process:
        outputs = process.communicate(timeout=300)
    return subprocess.CompletedProcess(arguments, process.returncode, *outputs)


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def weights(run_dir):
    with np.load(max(run_dir.glob("checkpoints/*.npz"))) as arrays:
        return {name: arrays[name] for name in arrays if name != "position"}


def same_weights(a, b):
    a, b = weights(a), weights(b)
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


def clone_with(home, name, source):
    """The run.py of a copy of the project, with one more file in methods/."""
    for folder in ("r3cgan_tf", "flags"):
        shutil.copytree(ROOT / folder, home / folder)
    (home / f"r3cgan_tf/methods/{name}.py").write_text(source, encoding="utf-8")
    return shutil.copy(ROOT / "run.py", home)


def examples(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)
