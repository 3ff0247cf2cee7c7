"""What one call of `train` is asked to do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.evaluation.plan import WHILE_TRAINING, Plan
from r3cgan_tf.runs.record import Record
from r3cgan_tf.training.cluster import Cluster


@dataclass(frozen=True)
class Routine:
    """What is done beside training. It leaves the weights alone, so a resume may change it."""

    checkpoint_seconds: float = 60.0
    evaluate_seconds: float = 0.0  # 0 is never
    evaluation: Plan = WHILE_TRAINING

    def __post_init__(self) -> None:
        for name in ("checkpoint_seconds", "evaluate_seconds"):
            if not 0 <= getattr(self, name) < math.inf:
                raise UserError(f"--{name} must be 0 or more, not {getattr(self, name)}.")


@dataclass(frozen=True)
class Job:
    run_dir: Path
    record: Record
    data: Dataset
    routine: Routine = field(default_factory=Routine)
    cluster: Cluster = field(default_factory=Cluster)
    given: Mapping[str, Any] = field(default_factory=dict)  # the user's networks, by role
    callbacks: Sequence[Any] = ()
