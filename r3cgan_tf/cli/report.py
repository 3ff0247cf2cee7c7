"""Writes report.html: a run's figures and pictures on one self-contained page."""

import shlex
from pathlib import Path

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.evaluation import real_data
from r3cgan_tf.evaluation.plan import LIGHT
from r3cgan_tf.inference.model import Model
from r3cgan_tf.report.markup import Html
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import files


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_multi_string(
        "beside", [], "Another run on the same data, to show beside it.", flag_values=values
    )
    options.define_moved_data(values)
    options.define_evaluation(values, LIGHT)


def run(values: flags.FlagValues) -> None:
    paths = [options.path(values, "run_dir"), *(Path(each).expanduser() for each in values.beside)]
    folders, plan = [RunFolder(path) for path in paths], options.plan(values)
    data, trained = options.real_data(values, folders[0].record())
    for folder in folders[1:]:
        real_data.fitting(folder.record(), data)
    models = [Model.open(path) for path in paths]
    from r3cgan_tf.backbones import survey
    from r3cgan_tf.evaluation import held_out, metrics
    from r3cgan_tf.report import page, verdict

    asked = any(values[name].present for name in ("extractor", "extractor_path", "samples"))
    names = [path.resolve().name for path in paths]
    if len(set(names)) < len(names):
        names = ["/".join(path.resolve().parts[-2:]) for path in paths]
    runs = []
    for name, folder, model in zip(names, folders, models, strict=True):
        found = metrics.stored(folder, model, data)
        if asked or not (found and found["extractors"]):
            found = metrics.store(folder, metrics.measure(model, data, plan))
        runs.append(page.Run(name, folder, model, found))
    model, opening = models[0], list[Html]()
    if model.classifies:
        run_dir, seen = shlex.quote(str(paths[0])), survey.of_run(model, trained)
        opening += verdict.sections(
            model,
            held_out.unseen(trained, model.seen),
            runs[0].metrics,
            seen.doubts(),
            seen.hesitations(),
            lambda name: f"r3cgan {name} --run_dir={run_dir}",
        )
    with files.replacing(folders[0].report, "w", encoding="utf-8", errors="replace") as file:
        file.write(page.render(runs, data, opening))
    print(f"Wrote {folders[0].report}")
