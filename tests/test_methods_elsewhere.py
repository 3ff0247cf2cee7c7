"""Every method on two replicas and under JAX."""

import json

import pytest
from helpers import SOME_METHODS, started, sweep

from r3cgan_tf.methods.registry import FILES

PLACES = {
    "replicas": (2, {}),
    "jax": (1, {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}),
}


@pytest.fixture(scope="module", params=PLACES)
def faults(request):
    replicas, environment = PLACES[request.param]
    names = FILES if request.config.getoption("--all") else SOME_METHODS
    with started("tests/method_checks.py", replicas, *names, **environment) as process:
        printed, told = process.communicate(timeout=800)
    assert process.returncode == 0, told
    return {k: v for line in printed.splitlines() for k, v in json.loads(line).items()}


@pytest.mark.parametrize("name", sweep())
def test_it_trains_there(faults, name):
    assert not faults[name], faults[name]
