"""Does a fresh classifier gain more from `top_up`'s samples than from repeated real photos?

    python benchmarks/top_up.py RUN_DIR TEST_DIR [TOTAL]

TEST_DIR has a folder for each class, of photos that the run has not seen. Every classifier gets
TOTAL images a class, at G's size. The last row has no samples: the run's unlabelled photos fill
each class, by the run's own guesses.
"""

import sys

import numpy as np

import r3cgan_tf
from r3cgan_tf.data import catalogue
from r3cgan_tf.data.dataset import UNLABELLED

SEEDS = range(2)
FRESH = {
    "a small network, from scratch": {"backbone": "none", "steps": 300},
    "a linear head on dinov2_small": {
        "backbone": "dinov2_small",
        "classifier_size": 112,
        "steps": 1,
    },
}


def fillings(model: r3cgan_tf.Model, total: int) -> dict[str, list[np.ndarray]]:
    """For each way to fill them, each class's images."""
    train = model.record.read(model.record.request).train
    (guesses,) = model.method.guesses.get_weights()[:1]  # type: ignore[attr-defined]
    found: dict[str, list[np.ndarray]] = {"repeats": [], "samples": [], "guessed photos": []}
    for k, name in enumerate(model.classes):
        real = train.images[train.labels == k]
        guessed = train.images[(train.labels == UNLABELLED) & (guesses == k)]
        found["repeats"].append(np.resize(real, (total, *model.shape)))
        found["samples"].append(np.concatenate([real, model.top_up(name, total)]))
        found["guessed photos"].append(np.concatenate([real, guessed])[:total])
    return found


def main(run_dir: str, test_dir: str, total: str = "100") -> None:
    model = r3cgan_tf.load(run_dir)
    test = model.record.read(catalogue.Request(test_dir))
    truth = np.array([model.class_index(name) for name in test.classes])[test.train.labels]
    for filling, classes in fillings(model, int(total)).items():
        y = np.repeat(np.arange(len(classes)), [len(each) for each in classes])
        for name, settings in FRESH.items():
            errors = []
            for seed in SEEDS if settings["backbone"] == "none" else SEEDS[:1]:
                fixed = {"method": "supervised", "hold_back": False, "seed": seed}
                fresh = r3cgan_tf.fit(np.concatenate(classes), y, **settings | fixed)  # type: ignore[arg-type]
                wrong = fresh.predict(test.train.images).labels != truth
                errors.append(f"{100 * wrong.mean():.1f}")
            print(f"{filling}; {name}: {', '.join(errors)}% error", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
