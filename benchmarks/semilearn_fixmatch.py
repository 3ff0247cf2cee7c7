"""The other side of benchmarks/race.py: FixMatch from Microsoft's `semilearn` package.

    python benchmarks/semilearn_fixmatch.py TASK.npz GUESSES.npy --minutes=20

It runs in an environment of its own, as docs/results.md says. The algorithm, network, augmentation,
optimiser and average are the package's. Only the loop is ours, since the package's needs CUDA.
"""

import argparse
import functools
import json
import random
import sys
import time
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms

sys.modules.update({name: types.ModuleType(name) for name in ("aim", "wandb")})  # unused loggers

import semilearn  # noqa: E402
from semilearn.datasets.augmentation import RandAugment  # noqa: E402
from semilearn.nets.wrn.wrn import WideResNet  # noqa: E402

TICKS = 10_000  # of the package's schedule, which here follows the clock
ENDLESS = 1 << 40


def _network(args: argparse.Namespace, num_classes: int, **_: Any) -> torch.nn.Module:
    network = WideResNet(args.stride, num_classes, args.depth, args.width)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1 - args.average  # the package's 0.001 is for a million steps
    return network.to(memory_format=torch.channels_last)


def _fixmatch(args: argparse.Namespace, classes: int) -> Any:
    config = semilearn.get_config(
        {
            "dataset": "given",
            "num_classes": classes,
            "distributed": False,
            "num_train_iter": TICKS,
            "use_cat": False,  # so that the weak views have no backward pass
            "optim": args.optimizer,
            "lr": args.lr,
            "weight_decay": args.decay,
            "ema_m": args.average,
            "p_cutoff": args.threshold,
            "hard_label": True,
        }
    )
    return semilearn.get_algorithm(config, functools.partial(_network, args), None, None)


def _batches(
    args: argparse.Namespace, x: np.ndarray, y: np.ndarray, plain: Any
) -> Iterator[dict[str, torch.Tensor]]:
    side = x.shape[1]
    moves = [transforms.RandomCrop(side, args.shift, padding_mode="reflect")]
    moves += [transforms.RandomHorizontalFlip()]
    weak = transforms.Compose([*moves, plain])
    strong = transforms.Compose([*moves, RandAugment(args.distortions, 5), plain])

    def loader(rows: Any, unlabelled: bool, size: int) -> DataLoader:
        data = semilearn.BasicDataset("fixmatch", x[rows], y[rows], None, weak, unlabelled, strong)
        return DataLoader(data, size, sampler=RandomSampler(data, num_samples=ENDLESS))

    sides = loader(y >= 0, False, args.batch), loader(slice(None), True, args.batch * args.ratio)
    for known, others in zip(*sides, strict=False):
        yield {name: each for name, each in (known | others).items() if name[:3] != "idx"}


def _train(fixmatch: Any, batches: Iterator[Any], args: argparse.Namespace) -> dict[str, float]:
    hooks = [fixmatch.hooks_dict[name] for name in ("ParamUpdateHook", "EMAHook")]
    for hook in hooks:
        hook.before_run(fixmatch)
    steps, progress, started = 0, 0.0, time.perf_counter()
    while progress < 1:
        fixmatch.scheduler.last_epoch = int(progress * TICKS)
        fixmatch.out_dict, _ = fixmatch.train_step(**next(batches))
        for hook in hooks:
            hook.after_train_step(fixmatch)
        steps, seconds = steps + 1, time.perf_counter() - started
        progress = seconds / (60 * args.minutes)
    return {"steps": steps, "train_seconds": round(seconds, 2)}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("task", help="With x_train, y_train (-1 is no label) and x_test.")
    parser.add_argument("guesses", help="Where the classes of x_test are written.")
    defaults = {
        **{"minutes": 20.0, "seed": 0},
        **{"depth": 10, "width": 2, "stride": 2, "batch": 32, "ratio": 1},
        **{"optimizer": "SGD", "lr": 0.05, "decay": 1e-3, "average": 0.99},
        **{"threshold": 0.9, "shift": 2, "distortions": 1},
    }
    for name, value in defaults.items():
        parser.add_argument(f"--{name}", type=type(value), default=value)
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(args.seed)
    task = np.load(args.task)
    x, x_test = (np.repeat(task[n], 3 // task[n].shape[-1], -1) for n in ("x_train", "x_test"))
    y, some = task["y_train"].astype(np.int64), x[:5000] / 255
    scale = transforms.Normalize(some.mean((0, 1, 2)), some.std((0, 1, 2)))
    plain = transforms.Compose([transforms.ToTensor(), scale])
    fixmatch = _fixmatch(args, y.max() + 1)
    summary = _train(fixmatch, _batches(args, x, y, plain), args)
    served, tests = fixmatch.ema_model.eval(), torch.stack([plain(each) for each in x_test])
    with torch.no_grad():
        logits = torch.cat([served(each)["logits"] for each in tests.split(100)])
    np.save(args.guesses, logits.argmax(1).numpy())
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
