"""Run folders that earlier releases wrote. Add to them, and never write one again."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, blocks

import r3cgan_tf
from r3cgan_tf.runs.folder import FORMAT, RunFolder
from r3cgan_tf.training.drivers import build_driver

SAVED = ROOT / "tests" / "saved_runs"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_saved_run_opens_whole_and_gives_the_same_answers(version):
    path = SAVED / f"format{version}"
    model = r3cgan_tf.load(path)
    with np.load(path / "answers.npz") as answers:
        probabilities = model.predict(blocks(60)[0][:6]).probabilities
        np.testing.assert_allclose(probabilities, answers["probabilities"], atol=1e-4)
        np.testing.assert_allclose(model.sample(1, 3), answers["samples"], atol=1)
    state = build_driver(model.record.settings, model.record.task, "float32").trainer.state()
    (checkpoint := RunFolder(path).latest()).restore(state)
    assert checkpoint.position.step == 60 and checkpoint.arrays.keys() == state.keys()


def test_a_newer_format_is_refused(tmp_path):
    config = shutil.copytree(SAVED / "format1", tmp_path / "run") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format": FORMAT + 1}))
    with pytest.raises(r3cgan_tf.UserError, match="newer release"):
        r3cgan_tf.load(tmp_path / "run")
