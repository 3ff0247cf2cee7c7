"""Times the host's part of a step alone: the batches of a preset, from a data set's cache.

python benchmarks/feeding.py DATASET [--preset=gpu] [--image_size=64]
"""

import argparse
import time

from r3cgan_tf.data import catalogue
from r3cgan_tf.runs import presets
from r3cgan_tf.training.batches import Batches

_STEPS = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--preset", default="gpu")
    parser.add_argument("--image_size", type=int)
    args = parser.parse_args()
    data = catalogue.load(catalogue.Request(args.dataset, image_size=args.image_size), seed=0)
    batches, started = Batches(data.train, presets.resolve(args.preset, {})), time.perf_counter()
    size = sum(sum(part.nbytes for part in batches.at(step)) for step in range(_STEPS))
    each = (time.perf_counter() - started) / _STEPS
    print(f"{data.task().in_words()}: {1000 * each:.2f} ms and {size / _STEPS / 1e6:.1f} MB a step")


if __name__ == "__main__":
    main()
