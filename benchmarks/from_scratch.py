"""What two defaults do for a user's own arrays, with no pretrained network.

    python benchmarks/from_scratch.py hold_back fashion_mnist
    python benchmarks/from_scratch.py class_shares mnist

For `class_shares`, the first class has ten times the unlabelled and test images of the last.
"""

import argparse
import json
from typing import Any

import numpy as np
from trust import calibration_error

import r3cgan_tf
from r3cgan_tf.data import catalogue

CHOICES = {"hold_back": (True, False), "class_shares": ("free", "labelled")}
SKEW = 10


def skewed(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(labels)) < SKEW ** -(labels / labels.max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setting", choices=CHOICES)
    parser.add_argument("dataset", choices=catalogue.NAMED)
    parser.add_argument("--data_dir")
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    request, rng = catalogue.Request(args.dataset, args.data_dir), np.random.default_rng(args.seed)
    data = catalogue.read(request)
    x, y = data.train.images, catalogue.hide_labels(request, data, args.seed).train.labels
    x_test, truth = data.test.images, data.test.labels
    if args.setting == "class_shares":
        kept, scored = skewed(data.train.labels, rng) | (y >= 0), skewed(truth, rng)
        x, y, x_test, truth = x[kept], y[kept], x_test[scored], truth[scored]
    flip = catalogue.NAMED[args.dataset].flip
    for value in CHOICES[args.setting]:
        settings: dict[str, Any] = {args.setting: value}
        model = r3cgan_tf.fit(x, y, steps=args.steps, seed=args.seed, flip=flip, **settings)
        said = model.predict(x_test)
        found = {
            "error": round(100 * float(np.mean(said.labels != truth)), 2),
            "estimate": model.appraisal.estimate._asdict(),
            "calibration_error": round(calibration_error(said.probabilities, truth), 1),
        }
        print(json.dumps(settings | found), flush=True)


if __name__ == "__main__":
    main()
