"""`evaluate`, `report` and `compare`, as a user runs them."""

import csv
import html.parser
import json
import shutil

import numpy as np
import pytest
from absl import flags
from helpers import ROOT, TINY, as_flags, blocks, same_weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import r3cgan_tf
from r3cgan_tf.cli import compare, settings
from r3cgan_tf.cli.main import main
from r3cgan_tf.errors import Unavailable
from r3cgan_tf.evaluation import extractors
from r3cgan_tf.training import loop


@pytest.fixture(scope="module")
def data(tmp_path_factory, odd_names):
    images, labels = blocks(200, classes=5, size=12, channels=3)
    names, path = np.array(odd_names)[labels], tmp_path_factory.mktemp("data") / "a.npz"
    np.savez(
        path, x_train=images[:160], y_train=names[:160], x_test=images[160:], y_test=names[160:]
    )
    return path


@pytest.fixture
def plan(small_inception):
    return {"extractor": "tfgan_inception", "extractor_path": small_inception, "samples": 60}


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "<i>run")


def evaluate(run, **values):
    assert main(["evaluate", *as_flags(values), f"--run_dir={run}"]) == 0
    return json.loads((run / "metrics.json").read_text())


def test_each_figure_is_stored_with_what_it_rests_on(run, data, plan, capsys, odd_names):
    found, model = evaluate(run, dataset=data, **plan), r3cgan_tf.load(run)
    assert "FID" in capsys.readouterr().out
    assert found["test_error"] == model.summary["test_error"]
    assert np.sum(found["confusion"], axis=1).tolist() == [8] * 5
    assert 100 - np.trace(found["confusion"]) / 0.4 == pytest.approx(found["test_error"])
    scores = found["extractors"]["tfgan_inception"]
    assert (scores["samples"], scores["reference"]["images"]) == (60, 60)
    assert scores["weights"] == str(plan["extractor_path"])
    assert list(scores["fid_by_class"]) == odd_names
    assert scores["fid"] > 0 and scores["is"] > 1 and not found["left_out"]
    with np.load(data) as arrays:
        assert r3cgan_tf.evaluate(model, **arrays, **plan) == found
        other = r3cgan_tf.evaluate(model, **arrays, **plan, seed=1)
    assert other["extractors"]["tfgan_inception"]["fid"] != scores["fid"]


def test_with_no_network_the_rest_is_measured_and_nothing_is_lost(
    run, data, plan, monkeypatch, capsys
):
    def offline(name):
        raise Unavailable(f"The {name} weights could not be downloaded.")

    earlier = evaluate(run, dataset=data, **plan)
    monkeypatch.setattr(extractors, "_fetch", offline)
    found = evaluate(run, dataset=data)
    assert "Left out: FID, KID, IS" in capsys.readouterr().out
    assert found["test_error"] == earlier["test_error"] and found["near_copies"]["samples"] == 1000
    assert found["extractors"] == earlier["extractors"]


def test_data_that_does_not_fit_is_refused(run, tmp_path, capsys):
    np.savez(tmp_path / "other.npz", x_train=blocks(9)[0], y_train=blocks(9)[1])
    assert main(["evaluate", f"--run_dir={run}"]) == 2
    assert main(["report", f"--run_dir={run}", f"--dataset={tmp_path}/other.npz"]) == 2
    told = capsys.readouterr().err
    assert "trained from arrays" in told and "classes are not the run's" in told


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.add(text)


def test_the_report_is_one_page_on_which_names_stay_text(run, trained, data, plan, odd_names):
    evaluate(run, dataset=data, **plan)
    other = shutil.copytree(run, run.with_name("$x^$"))
    assert main(["report", f"--run_dir={run}", f"--dataset={data}", f"--beside={other}"]) == 0
    page = Page(run / "report.html")
    assert not page.tags & {"b", "i", "script", "link"}
    assert len(page.links) > 30 and all(link.startswith("data:image/") for link in page.links)
    assert page.texts >= {
        *(*odd_names, "<i>run", "$x^$", "Samples", "FID by class", "Over time", "Between two z"),
        *("D1's feature space", "Mixed images", "Nearest training images", "Confusion matrix"),
    }


def test_compare_tabulates_and_skips_what_is_done(data, plan, tmp_path, monkeypatch, capsys):
    values = TINY | plan | {"dataset": data, "labels": 10, "out": tmp_path, "method": "supervised"}
    command = ["compare", *as_flags(values), "--seeds=2", "--sweep=alpha=0.5"]
    command += ["--variant==GAN|: --method=m2", "--published=alpha=0.5: fid=12.5"]
    assert main(command) == 0
    with (tmp_path / "comparison.csv").open(encoding="utf-8") as file:
        gan, alone = csv.DictReader(file)
    assert (gan["name"], alone["name"], alone["fid"]) == ("'=GAN|", "alpha=0.5", "")
    assert (gan["published_fid"], alone["published_fid"]) == ("", "12.5")
    runs = sorted((tmp_path / "runs").glob("*/seed*"))
    found = [json.loads((run / "metrics.json").read_text()) for run in runs[:2]]
    distances = [each["extractors"]["tfgan_inception"]["fid"] for each in found]
    assert float(gan["fid"]) == pytest.approx(np.mean(distances), abs=1e-4)
    assert float(gan["fid_std"]) == pytest.approx(np.std(distances, ddof=1), abs=1e-4)
    splits = [r3cgan_tf.load(run).record.fingerprint for run in runs]
    assert splits[:2] == splits[2:] and splits[0] != splits[1]
    table = (tmp_path / "comparison.md").read_text(encoding="utf-8")
    assert "| C | the paper's FID |" in table
    assert "| =GAN\\| | 2 |" in table and (tmp_path / "comparison.png").exists()

    with monkeypatch.context() as patch:
        patch.setattr(loop, "Loop", None)
        patch.setattr(extractors, "load", None)
        assert main(command) == 0
    assert table in capsys.readouterr().out

    # A row must not take the place of one that was trained with other flags or labels.
    for dropped in ("--labels=10", "--latent=8"):
        assert main([flag for flag in command if flag != dropped]) == 2
        assert "Use another" in capsys.readouterr().err

    # Scoring on a schedule changes no weight, and a run knows where its data is.
    scored = tmp_path / "scored"
    r3cgan_tf.fit(
        data, labels=10, run_dir=scored, evaluate_seconds=1e-6, method="m2", **TINY | plan
    )
    assert len(EventAccumulator(str(scored)).Reload().Scalars("tfgan_inception/fid")) == 3
    assert same_weights(scored, runs[0]) and evaluate(scored, **plan) == found[0]
    assert main(["report", f"--run_dir={runs[2]}"]) == 0
    assert "Samples" not in Page(runs[2] / "report.html").texts


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        *[("table1", 8), ("table2", 7), ("table3", 4), ("table4", 4), ("figure5", 2)],
        *[("figure7", 5), ("departures", 10), ("terms", 5), ("small", 1)],
    ],
)
def test_the_experiments_flag_files_are_valid(name, rows):
    compare.define(values := flags.FlagValues())
    settings.define(values)
    values(["compare", f"--flagfile={ROOT}/flags/experiments/{name}.flags"])
    assert len(found := compare._rows(values)) == rows
    assert len(compare._published(values, found)) in (0, rows)
