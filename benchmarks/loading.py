"""Times the loading of image folders against keras.utils.image_dataset_from_directory.

    python benchmarks/loading.py FOLDER [--size=64] [--run_dir=RUN] [--no-keras]

FOLDER has train/<class>/ and test/<class>/, or class folders. Each figure is from a new process,
and leaves out its imports. With a run folder, `predict` is timed too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def _load(args: argparse.Namespace) -> None:
    from r3cgan_tf.data import catalogue

    started = time.perf_counter()
    data = catalogue.load(catalogue.Request(str(args.folder), image_size=args.size), seed=0)
    _report(started, len(data.train.labels) + len(data.test.labels))


def _keras(args: argparse.Namespace) -> None:
    import keras

    started = time.perf_counter()
    batches = keras.utils.image_dataset_from_directory(
        args.folder, image_size=(args.size,) * 2, batch_size=256, shuffle=False, verbose=False
    )
    _report(started, sum(len(images) for images, _ in batches))


def _predict(args: argparse.Namespace) -> None:
    from r3cgan_tf.cli.main import main
    from r3cgan_tf.support import runtime

    runtime.start()
    out = Path(os.environ["R3CGAN_CACHE"], "predictions.csv")
    started = time.perf_counter()
    main(["predict", f"--run_dir={args.run_dir}", f"--images={args.folder}", f"--out={out}"])
    with out.open() as rows:
        _report(started, sum(1 for _ in rows) - 1)


def _report(started: float, images: int) -> None:
    seconds = round(time.perf_counter() - started, 2)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak = int(status["VmHWM"].split()[0]) >> 10
    print(json.dumps({"images": images, "seconds": seconds, "peak_mb": peak}))


STAGES = {"first load": _load, "later load": _load, "keras": _keras, "predict": _predict}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--run_dir")
    parser.add_argument("--keras", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--stage", choices=STAGES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.stage:
        STAGES[args.stage](args)
        return
    for path in args.folder.rglob("*.*"):  # so that neither side pays for a cold disk
        path.read_bytes()
    wanted = {"keras": args.keras, "predict": args.run_dir}
    with tempfile.TemporaryDirectory() as cache:
        for stage in (stage for stage in STAGES if wanted.get(stage, True)):
            command = [sys.executable, *sys.argv, f"--stage={stage}"]
            environment = os.environ | {"R3CGAN_CACHE": cache}
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            print(f"{stage:12}{done.stdout.strip() or done.stderr}", flush=True)


if __name__ == "__main__":
    main()
