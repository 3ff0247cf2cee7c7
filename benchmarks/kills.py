"""Kills one run again and again, and checks that it ends as if it had never been stopped.

    python benchmarks/kills.py OUT --dataset=fashion_mnist --steps=600

Other flags pass to `train`. A checkpoint is written after every step, so many kills land in one.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from r3cgan_tf.runs.folder import RunFolder

_SHARE_WHILE_STARTING = 0.3
_STARTING_SECONDS, _TRAINING_SECONDS = 10.0, 1.5


def _kill_once(command: list[str], folder: RunFolder, rng: random.Random) -> None:
    before, starting = folder.saved(), rng.random() < _SHARE_WHILE_STARTING
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while not starting and folder.saved() == before and process.poll() is None:
            time.sleep(0.05)
        time.sleep(rng.uniform(0, _STARTING_SECONDS if starting else _TRAINING_SECONDS))
        if process.poll() is not None:
            sys.exit(f"The run ended before its kill: {process.communicate()[1].decode()}")
        process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("out", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    args, passed = parser.parse_known_args()
    train = [sys.executable, str(Path(__file__).parent.parent / "run.py"), *passed]
    killed, whole = RunFolder(args.out / "killed"), RunFolder(args.out / "whole")
    rng, step, during_writes = random.Random(0), 0, 0
    for number in range(1, args.kills + 1):
        known = set(killed.checkpoints.glob("*.partial"))
        _kill_once([*train, f"--run_dir={killed.path}", "--checkpoint_seconds=0"], killed, rng)
        during_writes += bool(set(killed.checkpoints.glob("*.partial")) - known)
        checkpoint = killed.latest()
        previous, step = step, checkpoint.position.step if checkpoint else 0
        if step < previous or (checkpoint and not killed.saved()[0].stem.endswith(f"0{step}")):
            sys.exit(f"Kill {number} damaged the run: it is at step {step}, after {previous}.")
        print(f"kill {number}: at step {step}", file=sys.stderr, flush=True)
    for folder in (killed, whole):
        subprocess.run([*train, f"--run_dir={folder.path}"], stdout=sys.stderr, check=True)
    a, b = killed.trained().arrays, whole.trained().arrays
    same = all(np.array_equal(a[name], b[name]) for name in b)
    same &= killed.samples.read_bytes() == whole.samples.read_bytes()
    print(json.dumps({"kills": args.kills, "during_writes": during_writes, "identical": same}))
    sys.exit(not same)


if __name__ == "__main__":
    main()
