"""Steps every method through each of its stages, in a process of its own: on replicas, or JAX.

It prints a line of JSON for each, with what went wrong, if anything did.
"""

import json
import sys
import traceback

import numpy as np
from helpers import SMALLEST, TINY, blocks

from r3cgan_tf.config import METHODS, Task
from r3cgan_tf.runs import presets
from r3cgan_tf.support import runtime
from r3cgan_tf.training.cluster import join

REPLICAS = int(sys.argv[1])
cluster = join(REPLICAS)
runtime.start()

from r3cgan_tf.inference import served as inference  # noqa: E402
from r3cgan_tf.training.drivers import build_driver  # noqa: E402
from r3cgan_tf.training.trainer import Inputs  # noqa: E402

IMAGES, LABELS = blocks(24)
BATCH = IMAGES[:8], LABELS[:8].astype(np.int32), IMAGES[8:], np.full(16, -1, np.int32)


def check(name):
    typed = {k: v for k, v in (TINY | SMALLEST).items() if k != "preset"}
    typed |= {"method": name, "optimizer": "adam"}  # Muon is slow to trace, and has its own tests
    task = Task(8, 1, ("a", "b", "c"), (3, 3, 2), 24)
    driver = build_driver(presets.resolve("cpu", typed), task, "float32", cluster.strategy)
    method = driver.trainer.method
    method.initialise()
    before = inference.probabilities(method, IMAGES)
    for stage in range(len(method.stages())):
        for step in range(2):
            logs = driver.step(Inputs(*BATCH, np.int32(step), np.float32(0.5)), stage)
            assert np.isfinite(logs).all(), dict(zip(driver.names[stage], logs, strict=True))
    driver.sync()
    assert np.abs(inference.probabilities(method, IMAGES) - before).max() > 1e-6
    assert driver.replicas == REPLICAS
    for key, variable in driver.trainer.state().items() if REPLICAS > 1 else ():
        assert np.array_equal(*driver.strategy.experimental_local_results(variable.value)), key


for name in METHODS:
    try:
        check(name)
        print(json.dumps({name: ""}))
    except Exception:
        print(json.dumps({name: traceback.format_exc()}))
