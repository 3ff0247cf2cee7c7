"""The manual's commands and its notebook, on a small folder and for a few steps."""

import functools
import json
import re
import shlex
import shutil

import matplotlib.pyplot as plt
import pytest
from helpers import ROOT, TINY, as_flags, blocks, sweep
from PIL import Image

import r3cgan_tf
from r3cgan_tf.cli.main import COMMANDS, main
from r3cgan_tf.data import catalogue

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
SHORT = TINY | {"steps": 100, "optimizer": "adam", "generator_lr": 0.003, "discriminator_lr": 0.003}


class NeedsPublicData(BaseException):
    pass


def stop(request):
    raise NeedsPublicData


def commands(page):
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^    r3cgan (.*)", text, re.M)
    ]


@pytest.fixture
def run(tmp_path, monkeypatch, small_inception):
    """Runs a command in a folder that has what the manual speaks of.

    One on a public data set stops where that would be read, with its flags checked.
    """
    monkeypatch.chdir(tmp_path)
    for index, (image, label) in enumerate(zip(*blocks(60, size=12, channels=3), strict=True)):
        folder = tmp_path / "photos" / (f"labelled/{label}" if index < 15 else "unlabelled")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index}.jpg")
    shutil.copytree("photos/unlabelled", "new")
    shutil.copytree(ROOT / "flags", "flags")
    (tmp_path / "more_labels.csv").write_text("file,label\nunlabelled/15.jpg,0\n")
    monkeypatch.setattr(catalogue.Request, "folder", property(stop))
    scoring = {"extractor": "tfgan_inception", "extractor_path": small_inception, "samples": 30}
    added = {"train": SHORT, "compare": SHORT | scoring, "evaluate": scoring, "report": scoring}

    def run(words):
        more = added.get(words[0] if words[0] in COMMANDS else "train", {})
        try:
            assert main([w for w in words if "--minutes=" not in w] + as_flags(more)) == 0, words
        except NeedsPublicData:
            assert "--dataset=photos/" not in words

    return run


@pytest.mark.parametrize("page", sweep(list(filter(commands, PAGES)), always=["docs/guide.md"]))
def test_a_pages_commands_run_in_their_order(page, run, tmp_path):
    for words in commands(page):
        opens = "run_dir|beside" if words[0] in COMMANDS else "init_from"
        for name in re.findall(rf"--(?:{opens})=(\S+)", " ".join(words)):
            if not (tmp_path / name).exists():  # another page has trained it
                run(["--dataset=photos/", f"--run_dir={name}"])
        run(words)


def test_the_notebook_runs_to_its_end(run, tmp_path, monkeypatch):
    plt.switch_backend("svg")
    monkeypatch.setattr(r3cgan_tf, "fit", functools.partial(r3cgan_tf.fit, **SHORT))
    monkeypatch.setattr(plt, "show", plt.close)
    scope = {"shell": lambda line: run(shlex.split(line))}
    for cell in json.loads((ROOT / "docs/guide.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            source = "".join(cell["source"])
            exec(re.sub(r"^!r3cgan (.*)", r'shell(f"\1")', source, flags=re.M), scope)
    assert sum(scope["model"].record.task.label_counts) == 16
    assert len(list(tmp_path.glob("sorted/*/*.jpg"))) == 45 and (tmp_path / "serving/1").is_dir()
