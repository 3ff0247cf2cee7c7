"""Measures a run: test error, FID, IS, KID, precision, recall and near copies."""

from typing import Any

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.inference.model import Model
from r3cgan_tf.runs.folder import RunFolder

_PRINTED_CLASSES = 20


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    options.define_moved_data(values)
    options.define_evaluation(values, Plan())
    options.define_seed(values, "The same seed gives the same samples, and so the same figures.")


def _by_class(found: dict[str, Any], plan: Plan) -> list[str]:
    """A line for each class: its distance, and its row of the confusion matrix."""
    kind, names = plan.names[0], found["classes"]
    distances = found["extractors"].get(plan.extractor, {}).get(f"{kind}_by_class", {})
    confusion = found.get("confusion", [])
    if len(names) > _PRINTED_CLASSES or not (distances or confusion):
        return []
    width = max(len("class"), *map(len, names))
    head = f"{'class':{width}}" + f"{kind.upper():>8}" * bool(distances)
    lines = ["", head + "  test images by predicted class, in the same order" * bool(confusion)]
    for i, name in enumerate(names):
        distance = f"{distances[name]:8.1f}" if name in distances else " " * 8 * bool(distances)
        counts = "".join(f"{count:6}" for count in confusion[i]) if confusion else ""
        lines.append(f"{name:{width}}{distance}{counts}")
    return lines


def run(values: flags.FlagValues) -> None:
    folder, plan = RunFolder(options.path(values, "run_dir")), options.plan(values, values.seed)
    data, model = options.real_data(values, folder.record())[0], Model.open(folder.path)
    from r3cgan_tf.evaluation import metrics

    found = metrics.store(folder, metrics.measure(model, data, plan))
    lines = [f"{title:36}{value}" for title, value in metrics.headlines(found)]
    left_out = [f"Left out: {what}" for what in found["left_out"]]
    print(*lines, *_by_class(found, plan), "", *left_out, sep="\n")
    print(f"Wrote {folder.metrics}")
