"""Time and traffic for a step: one device, two replicas, and two workers on loopback. Linux only.

    python benchmarks/scaling.py --dataset=fashion_mnist

Flags pass to `train`. Traffic is the loopback counter's rise between two checkpoints.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from r3cgan_tf.runs.folder import RunFolder

RUN = Path(__file__).parent.parent / "run.py"


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def _loopback_bytes() -> int:
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.strip().startswith("lo:"))


def _measure(flags: list[str], workers: int) -> dict[str, float]:
    cluster = {"worker": [_free_address() for _ in range(workers)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(workers)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch))
        command = [sys.executable, str(RUN), f"--run_dir={scratch}", "--minutes=0.2", *flags]
        processes = [
            subprocess.Popen(
                [*command, "--checkpoint_seconds=3"],
                env=os.environ | {"TF_CONFIG": json.dumps(task)},
                stdout=sys.stderr,
            )
            for task in tasks
        ]
        counter: dict[int, int] = {}
        while processes[0].poll() is None:
            for path in folder.saved()[:1]:
                counter.setdefault(int(path.stem.removeprefix("step-")), _loopback_bytes())
            time.sleep(0.02)
        if any(process.wait() for process in processes):
            sys.exit(1)
        summary = json.loads(folder.summary.read_bytes())
    first, last = min(counter), max(counter)
    megabytes = (counter[last] - counter[first]) / (last - first) / 1e6
    return {"step_seconds": summary["step_seconds"], "mb_per_step": round(megabytes, 2)}


def main() -> None:
    setups = {"one device": ([], 1), "two replicas": (["--replicas=2"], 1), "two workers": ([], 2)}
    for name, (flags, workers) in setups.items():
        print(json.dumps({"setup": name, **_measure([*flags, *sys.argv[1:]], workers)}), flush=True)


if __name__ == "__main__":
    main()
