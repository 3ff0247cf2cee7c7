import numpy as np
import pytest
from PIL import Image

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.support import files


def says(monkeypatch, choose):
    """The classifier's class is then a function of the pixels."""
    monkeypatch.setattr(Predictor, "probabilities", lambda _, x: np.eye(5)[choose(x)])


def by_sum(images):
    return images.sum(axis=(1, 2, 3), dtype=int) % 5


def test_each_class_gets_what_it_lacks_of_samples_that_c_agrees_with(
    trained, tmp_path, monkeypatch, capsys
):
    says(monkeypatch, by_sum)
    assert main(["sample", f"--run_dir={trained}", f"--out={tmp_path}", "--top_up=17"]) == 0
    assert "35 images" in capsys.readouterr().out
    model = r3cgan_tf.load(trained)
    for k, name in enumerate(model.classes):
        written = [
            Image.open(path) for path in sorted((tmp_path / files.safe_name(name)).iterdir())
        ]
        drawn = model.sample(name, 1024)
        assert np.array_equal(written, drawn[by_sum(drawn) == k][:7])
        assert np.array_equal(written, model.top_up(name, 17))
    assert model.top_up(name, 10).shape == (0, 12, 12, 3)


def test_it_gives_up_on_a_class_that_c_never_sees(trained, monkeypatch):
    says(monkeypatch, lambda x: np.zeros(len(x), int))
    model = r3cgan_tf.load(trained)
    with pytest.raises(r3cgan_tf.UserError, match="only 0 of 208 samples"):
        model.top_up(model.classes[1], 1000)


@pytest.mark.parametrize("flag", ["--per_class=3", "--format=grid", "--top_up=0"])
def test_it_refuses_what_contradicts_it(trained, tmp_path, capsys, flag):
    assert main(["sample", f"--run_dir={trained}", f"--out={tmp_path}", "--top_up=20", flag]) == 2
    assert "top_up" in capsys.readouterr().err and not any(tmp_path.iterdir())
