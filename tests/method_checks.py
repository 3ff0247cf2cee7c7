"""Steps methods through each of their stages, in a process of its own: on replicas, or JAX.

It prints a line of JSON for each, with what went wrong, if anything did.
"""

import json
import sys
import traceback

import numpy as np
from helpers import SMALLEST, blocks, inputs, settings, trainer

from r3cgan_tf.training.cluster import join

REPLICAS = int(sys.argv[1])
cluster = join(REPLICAS)
IMAGES, _ = blocks(24)


def check(name):
    # Muon is slow to trace, and has its own tests.
    values = SMALLEST | {"method": name, "optimizer": "adam", "precision": "float32"}
    made = trainer(settings(**values), cluster.strategy)
    driver, before = made.driver, np.asarray(made(IMAGES))
    for stage in range(len(made.method.stages())):
        for step in range(2):
            logs = driver.step(inputs(step), stage)
            assert np.isfinite(logs).all(), dict(zip(driver.names[stage], logs, strict=True))
    driver.sync()
    assert np.abs(made(IMAGES) - before).max() > 1e-6
    assert driver.replicas == REPLICAS
    for key, variable in made.state().items() if REPLICAS > 1 else ():
        assert np.array_equal(*driver.strategy.experimental_local_results(variable.value)), key


for name in sys.argv[2:]:
    try:
        check(name)
        print(json.dumps({name: ""}))
    except Exception:
        print(json.dumps({name: traceback.format_exc()}))
