"""Every method on two replicas and under JAX."""

import json

import pytest
from helpers import started

from r3cgan_tf.methods.registry import FILES

pytestmark = pytest.mark.sweep  # r3cgan has tests of its own in both places

PLACES = {
    "replicas": (2, {}),
    "jax": (1, {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}),
}


@pytest.fixture(scope="module", params=PLACES)
def faults(request):
    replicas, environment = PLACES[request.param]
    with started("tests/method_checks.py", replicas, *FILES, **environment) as process:
        printed, told = process.communicate(timeout=800)
    assert process.returncode == 0, told
    return {k: v for line in printed.splitlines() for k, v in json.loads(line).items()}


@pytest.mark.parametrize("name", FILES)
def test_it_trains_there(faults, name):
    assert not faults[name], faults[name]
