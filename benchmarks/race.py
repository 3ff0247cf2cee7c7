"""Two minutes of ours against twenty of `semilearn`'s FixMatch, on one split and the same cores.

    python benchmarks/race.py PEER_PYTHON fashion_mnist

PEER_PYTHON is that of the peer's own environment. Other flags pass to semilearn_fixmatch.py.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import r3cgan_tf
from r3cgan_tf.data import catalogue

PEER = Path(__file__).with_name("semilearn_fixmatch.py")
HELD_OUT = 10_000
# glibc then keeps its freed tensors, which saves PyTorch a fifth of each step.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_MMAP_THRESHOLD_": str(1 << 30)}

Task = dict[str, np.ndarray]


def split(request: catalogue.Request, seed: int, held_out: bool) -> tuple[Task, np.ndarray]:
    """What both sides may see, and the answers that neither may."""
    data = catalogue.read(request)
    train, test = catalogue.hide_labels(request, data, seed).train, data.test
    x, y, x_test, truth = train.images, train.labels, test.images, test.labels
    if held_out:
        rows = np.flatnonzero(y < 0)[-HELD_OUT:]
        x_test, truth = x[rows], data.train.labels[rows]
        x, y = np.delete(x, rows, 0), np.delete(y, rows)
    return {"x_train": x, "y_train": y, "x_test": x_test}, truth


def ours(task: Task, run_dir: Path, **settings: Any) -> tuple[np.ndarray, dict[str, Any]]:
    model = r3cgan_tf.fit(task["x_train"], task["y_train"], run_dir=run_dir, **settings)
    return model.predict(task["x_test"]).labels, json.loads((run_dir / "summary.json").read_bytes())


def theirs(
    task: Task, scratch: Path, python: str, flags: list[str]
) -> tuple[np.ndarray, dict[str, Any]]:
    given, guesses = scratch / "task.npz", scratch / "guesses.npy"
    np.savez(given, allow_pickle=False, **task)
    said = subprocess.check_output(
        [python, "-Wignore", PEER, given, guesses, *flags], env=os.environ | ALLOCATOR
    )
    return np.load(guesses), json.loads(said.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("peer_python")
    parser.add_argument("dataset", choices=["fashion_mnist", "cifar10"])
    parser.add_argument("--data_dir")
    parser.add_argument("--sides", default="r3cgan,fixmatch,semilearn")
    parser.add_argument("--our_minutes", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held_out", action="store_true", help="Score on training images.")
    args, passed = parser.parse_known_args()
    request = catalogue.Request(args.dataset, args.data_dir)
    task, truth = split(request, args.seed, args.held_out)
    for side in args.sides.split(","):
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            if side == "semilearn":
                flags = [f"--seed={args.seed}", *passed]
                guesses, summary = theirs(task, Path(scratch), args.peer_python, flags)
            else:
                settings = {"method": side, "minutes": args.our_minutes, "seed": args.seed}
                guesses, summary = ours(task, Path(scratch), **request.with_defaults(settings))
        found = {"side": side, "error": round(100 * float(np.mean(guesses != truth)), 2)}
        found |= {name: summary[name] for name in ("steps", "train_seconds")}
        print(json.dumps(found | {"in_all": round(time.perf_counter() - started)}), flush=True)


if __name__ == "__main__":
    main()
