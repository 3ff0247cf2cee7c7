"""The time of a step in two checkouts, which take turns, so that a drifting machine meets both.

    python benchmarks/steps.py "python old/run.py" "python run.py" --steps=600

Flags pass to `train`. Each process is paused while the other runs, which the median step of each
does not feel if a turn is many steps long. Linux only.
"""

import argparse
import json
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("commands", nargs=2)
    parser.add_argument("--turn_seconds", type=float, default=1)
    args, passed = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders, processes = [Path(scratch, name) for name in "ab"], []
        for command, folder in zip(args.commands, folders, strict=True):
            train = [*shlex.split(command), *passed, f"--run_dir={folder}"]
            processes.append(subprocess.Popen(train, stdout=sys.stderr))
            processes[-1].send_signal(signal.SIGSTOP)
        while running := [each for each in processes if each.poll() is None]:
            for process in running:
                process.send_signal(signal.SIGCONT)
                time.sleep(args.turn_seconds)
                process.send_signal(signal.SIGSTOP)
        if any(process.returncode for process in processes):
            sys.exit(1)
        a, b = (
            json.loads((each / "summary.json").read_bytes())["step_seconds"] for each in folders
        )
    print(json.dumps({"step_seconds": [a, b], "ratio": round(b / a, 3)}))


if __name__ == "__main__":
    main()
