import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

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


def write_tree(root, *names):
    """An image of its own colour at each name."""
    for index, name in enumerate(names):
        write_image(root / name, (index % 256, index // 256, 200), format="PNG")
    return root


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
