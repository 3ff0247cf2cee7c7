"""Shows what a data set holds, and trains nothing."""

import json

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.data import catalogue, inspection
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.data.public import facescrub
from r3cgan_tf.errors import UserError


def define(values: flags.FlagValues) -> None:
    options.define_data(values)
    options.define_seed(values, "Fixes which labels --labels keeps.")
    flags.DEFINE_bool("json", False, "Print JSON, not words.", flag_values=values)
    about = "For facescrub100: first try again the links that were busy or silent."
    flags.DEFINE_bool("retry_downloads", False, about, flag_values=values)


def _in_words(data: Dataset) -> list[str]:
    facts = inspection.describe(data)
    lines = [inspection.counts_in_words(data), *facts["notes"], ""]
    lines += ["  labelled validation       test  class"]
    for name, counts in facts["by_class"].items():
        lines += [f"{' '.join(f'{count:10,}' for count in counts.values())}  {name}"]
    if data.skipped:
        lines += ["", f"Left out: {len(data.skipped):,}"]
        lines += [f"  {file}: {reason}" for file, reason in data.skipped]
    if data.twins:
        lines += ["", f"In both the training and a held-out split: {len(data.twins):,}"]
        lines += [f"  {train} = {test}" for train, test in data.twins]
    return lines


def run(values: flags.FlagValues) -> None:
    request = options.data_request(values)
    if values.retry_downloads:
        if request.dataset != "facescrub100":
            raise UserError("--retry_downloads is for --dataset=facescrub100.")
        facescrub.retry(request.folder)
    data = catalogue.load(request, values.seed)
    print(json.dumps(inspection.describe(data)) if values.json else "\n".join(_in_words(data)))
