import os

import numpy as np
import pytest
from helpers import TINY, blocks
from hypothesis import settings

import r3cgan_tf
from r3cgan_tf.support import runtime

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
runtime.start()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Run the tests marked `sweep` too.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("sweep")])
        items[:] = [item for item in items if not item.get_closest_marker("sweep")]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["R3CGAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def odd_names():
    return ["../x", "<b>", "=1+1", "a, b", "é 猫"]


@pytest.fixture(scope="session")
def trained(tmp_path_factory, odd_names):
    """The folder of a short run on colour images, whose classes have awkward names."""
    images, labels = blocks(200, classes=5, size=12, channels=3)
    names = np.array(odd_names)[labels]
    names[50:160] = ""
    run_dir = tmp_path_factory.mktemp("trained")
    parts = images[:160], names[:160], images[160:], names[160:]
    r3cgan_tf.fit(*parts, run_dir=run_dir, **TINY | {"steps": 120})
    return run_dir


@pytest.fixture(scope="session")
def small_inception(tmp_path_factory):
    """A SavedModel that is called as TF-GAN's Inception is. Its features are mean colours."""
    import tensorflow as tf

    def call(images):
        pooled = tf.reshape(tf.nn.avg_pool2d(images, 99, 99, "VALID"), (-1, 1, 1, 27))
        return {"pool_3": pooled, "logits": 3 * pooled[:, 0, 0]}

    module, path = tf.Module(), tmp_path_factory.mktemp("inception")
    module.__call__ = tf.function(call, [tf.TensorSpec((None, 299, 299, 3))], autograph=False)
    tf.saved_model.save(module, str(path))
    return path
