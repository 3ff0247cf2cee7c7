"""Every method on two replicas and under JAX, and the method that the docs show how to add."""

import json
import re
import shutil

import numpy as np
import pytest
from helpers import ROOT, TINY, as_flags, blocks, python, started

from r3cgan_tf.config import METHODS

PLACES = {
    "replicas": (2, {}),
    "jax": (1, {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}),
}


@pytest.fixture(scope="module", params=PLACES)
def faults(request):
    replicas, environment = PLACES[request.param]
    with started("tests/method_checks.py", replicas, **environment) as process:
        printed, told = process.communicate(timeout=800)
    assert process.returncode == 0, told
    return {k: v for line in printed.splitlines() for k, v in json.loads(line).items()}


@pytest.mark.parametrize("name", METHODS)
def test_it_trains_there(faults, name):
    assert not faults[name], faults[name]


def test_the_example_in_the_docs_is_a_method_that_learns(tmp_path):
    page = (ROOT / "docs/adding-a-method.md").read_text(encoding="utf-8")
    for folder in ("r3cgan_tf", "flags"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "r3cgan_tf/methods/acgan.py").write_text(example, encoding="utf-8")
    images, labels = blocks(60)
    np.savez(tmp_path / "a.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    values = TINY | {"dataset": tmp_path / "a.npz", "labels": 6, "steps": 150, "method": "acgan"}
    run_dir = tmp_path / "run"
    done = python(shutil.copy(ROOT / "run.py", tmp_path), *as_flags(values), f"--run_dir={run_dir}")
    assert done.returncode == 0, done.stderr
    assert json.loads((run_dir / "summary.json").read_text())["test_error"] < 10
    assert (run_dir / "samples.png").exists()
