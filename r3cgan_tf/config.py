"""The settings of a run, and the shape of its task. Defaults are the paper's game."""

import dataclasses
import difflib
import math
import numbers
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from r3cgan_tf.errors import UserError

MIN_SIZE, MAX_SIZE = 8, 128
MAX_CLASSES = 1000
MAX_SEED = 2**31 - 1
LENGTHS = ("steps", "epochs", "minutes")
# Runs that agree on these, and on their task's shape and classes, have the same variables.
SHAPE_SETTINGS = (
    *("method", "networks", "latent", "shared_trunk", "minibatch_discrimination"),
    *("generator_width", "classifier_width", "discriminator_width"),
)
# A file in methods/ is a method. Listing them imports none, and so no framework.
_HOME = Path(__file__).with_name("methods")
METHODS = {
    path.stem: ".".join(path.relative_to(_HOME).with_suffix("").parts)
    for path in sorted(_HOME.rglob("[!_]*.py"), key=lambda path: path.stem)
    if b"METHOD" in path.read_bytes()
}

_PHOTO_SIZE = 64
_MAX_WIDTH, _MAX_BATCH = 1024, 8192


@dataclass(frozen=True)
class Task:
    size: int
    channels: int
    names: tuple[str, ...]
    label_counts: tuple[int, ...]
    images: int  # for training, with a label or without

    @property
    def classes(self) -> int:
        return len(self.names)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, self.channels

    @property
    def fully_labelled(self) -> bool:
        return sum(self.label_counts) == self.images

    def in_words(self) -> str:
        return (
            f"{self.images:,} images of {self.size}x{self.size}, "
            f"{sum(self.label_counts):,} labelled, in {self.classes} classes"
        )


def check_image_size(size: int | None) -> None:
    if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
        raise UserError(f"--image_size must be from {MIN_SIZE} to {MAX_SIZE}, not {size}.")


def default_size(shapes: Sequence[Sequence[int]]) -> int:
    """Small images of one square size keep it. Others get their usual short side, up to 64."""
    sides = {side for shape in shapes for side in shape}
    if len(sides) == 1 and max(sides) <= MAX_SIZE:
        return max(MIN_SIZE, *sides)
    usual = statistics.median_low([min(shape) for shape in shapes] or [_PHOTO_SIZE])
    return max(MIN_SIZE, min(usual, _PHOTO_SIZE))


def _number(default: float, about: str, low: float = 0, high: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"help": about, "range": (low, high)})


def _choice(about: str, *choices: str) -> Any:
    """The first is the default."""
    metadata = {"help": f"{about} One of: {', '.join(choices)}.", "choices": choices}
    return dataclasses.field(default=choices[0], metadata=metadata)


def _switch(default: bool, about: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": about})


@dataclass(frozen=True)
class Settings:
    method: str = _choice("What to train.", *dict.fromkeys(["r3cgan", *METHODS]))
    seed: int = _number(0, "Fixes the labelled split and the whole run.", high=MAX_SEED)
    flip: bool = _switch(False, "Mirror images are of the same class.")
    precision: str = _choice("auto is bfloat16 where native.", "auto", "float32", "bfloat16")

    steps: int = _number(0, "The length of training, in steps.", high=2**31 - 1)
    epochs: float = _number(0.0, "The length, in passes over the training images.", high=1e6)
    minutes: float = _number(0.0, "The length, in minutes of training.")

    networks: str = _choice("The family of networks.", "paper", "compact", "residual")
    generator_width: int = _number(128, "Scales G's channels.", 4, _MAX_WIDTH)
    classifier_width: int = _number(128, "Scales C's channels.", 4, _MAX_WIDTH)
    discriminator_width: int = _number(128, "Scales D1's and D2's channels.", 4, _MAX_WIDTH)
    latent: int = _number(100, "The length of z.", 1, _MAX_WIDTH)
    label_gain: float = _number(3.0, "Of the label against z, in a compact or residual G.", 0.01)
    dropout: float = _number(0.5, "After each of C's pooling layers.", high=0.9)
    shared_trunk: bool = _switch(False, "D1 and D2 are two heads on one trunk.")
    logit_scale: float = _number(1.0, "Multiplies D1's and D2's logits.", 0.01)

    labelled_batch: int = _number(32, "Labelled images in a step.", 2, _MAX_BATCH)
    unlabelled_batch: int = _number(128, "Unlabelled images in a step.", 2, _MAX_BATCH)
    generated_batch: int = _number(
        128, "Generated images: at most as many as unlabelled.", 2, _MAX_BATCH
    )
    mixed_batch: int = _number(128, "Mixes for D1: at most as many as generated.", 1, _MAX_BATCH)

    r3_classifier: bool = _switch(True, "C learns from mixes across classes (Eq. 3-6).")
    r3_discriminator: bool = _switch(True, "D1 learns from real-generated mixes (Eq. 11-14).")
    mix: str = _choice("How two images are mixed.", "cutmix", "mixup")
    alpha: float = _number(0.2, "Mixing shares come from Beta(alpha, alpha).", 0.01, 100)
    shift: float = _number(0.0625, "The longest random move, as a share of the side.", high=0.5)
    warp: float = _number(0.0, "Random turn, shear and stretch, of some images.", high=0.5)
    jitter: float = _number(0.0, "Random contrast and brightness.", high=1)
    distorted_share: float = _number(
        0.0, "The last part of the run, in which C gets strong views in place of mixes.", high=1
    )
    augment_discriminators: bool = _switch(False, "D1 and D2 see moved and flipped images.")

    teacher_decay: float = _number(0.99, "Eta in Eq. 7.", high=1)
    generator_average: float = _number(0.0, "G is served averaged over this share of the run.")
    unlabelled_target: str = _choice("What C learns from its teacher.", "features", "labels")
    threshold: float = _number(0.6, "The confidence at which C learns a pseudo-label.", high=1)
    alignment: float = _number(0.0, "Pulls pseudo-labels toward the labelled class shares.", high=4)
    pseudo_pairs: str = _choice("What pseudo-labelled images are to D1.", "fake", "real")
    ramp: float = _number(0.25, "The share of the run over which weights ramp in.", 0.001, 1)
    labelled_weight: float = _number(1.0, "Of C's term on labelled images.")
    unlabelled_weight: float = _number(1.0, "Of C's term on unlabelled images (Eq. 8).")
    adversarial_weight: float = _number(0.01, "Of C's adversarial term (Eq. 9).")
    generated_weight: float = _number(0.1, "Of C's term on generated pairs (Eq. 8).")
    semantic_weight: float = _number(0.1, "Of G's semantic term (Eq. 2).")
    moment_weight: float = _number(0.0, "Of G's terms that match C's and D1's feature moments.")

    pretraining: float = _number(0.9, "The share of a run for the first of two stages.", 0.01, 0.99)
    entropy_weight: float = _number(0.0, "Of the entropy of C's guesses, where that is a term.")
    balance_weight: float = _number(0.0, "Of the gap between guessed and labelled class shares.")
    feature_weight: float = _number(1.0, "Of G's term that matches the means of features.")
    instance_noise: float = _number(0.0, "On the images that C tells real from generated.", high=2)
    minibatch_discrimination: bool = _switch(False, "fm_gan's D compares the images of a batch.")
    pull_away_weight: float = _number(0.0, "Of bad_gan's term for the entropy of samples.")
    density_weight: float = _number(0.0, "Of bad_gan's term against samples where data is dense.")
    radius: float = _number(0.2, "Of vat's perturbation, for each pixel in [-1, 1].", 0.001, 2)

    optimizer: str = _choice("muon orthogonalises each kernel's update.", "adam", "muon")
    schedule: str = _choice("How learning rates fall.", "paper", "linear")
    generator_lr: float = _number(3e-4, "G's peak learning rate.")
    classifier_lr: float = _number(3e-3, "C's peak learning rate.")
    discriminator_lr: float = _number(3e-4, "D1's and D2's peak learning rate.")
    generator_momentum: float = _number(0.5, "G's beta 1.", high=0.999)
    classifier_momentum: float = _number(0.5, "C's beta 1.", high=0.999)
    discriminator_momentum: float = _number(0.5, "D1's and D2's beta 1.", high=0.999)
    beta_2: float = _number(0.999, "Adam's beta 2.", high=0.99999)
    classifier_decay: float = _number(0.0, "Weight decay on C's kernels.")
    gan_decay: float = _number(0.0, "Weight decay on G's, D1's and D2's kernels.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            # NumPy's numbers, and 1 for 1.0, would otherwise change the saved record.
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))
        if len(given := [f"--{key}" for key in LENGTHS if getattr(self, key)]) > 1:
            raise UserError(f"{' and '.join(given)} each set the length of training. Give one.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        for name in values:
            _field(name)
        return cls(**values)

    def per_replica(self, replicas: int) -> "Settings":
        """Batch sizes are global. Each replica takes an equal share, rounded up."""
        shares: dict[str, Any] = {
            name: max(-(-size // replicas), _field(name).metadata["range"][0])
            for name, size in self._batch_sizes().items()
        }
        return dataclasses.replace(self, **shares)

    def divisible_by(self, replicas: int) -> "Settings":
        shares = self.per_replica(replicas)._batch_sizes()
        return dataclasses.replace(self, **{k: size * replicas for k, size in shares.items()})

    def _batch_sizes(self) -> dict[str, Any]:
        return {k: v for k, v in dataclasses.asdict(self).items() if k.endswith("_batch")}


def _field(name: str) -> dataclasses.Field[Any]:
    fields = {field.name: field for field in dataclasses.fields(Settings)}
    if name not in fields:
        hint = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, fields, 1))
        raise UserError(f"There is no setting {name!r}.{hint}")
    return fields[name]


def _type_of(field: dataclasses.Field[Any]) -> type:
    return type(field.default)


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    if choices := field.metadata.get("choices"):
        valid, wanted = value in choices, f"one of {', '.join(choices)}"
    elif field.type is bool:
        valid, wanted = value in (True, False), "true or false"
    else:
        low, high = field.metadata["range"]
        kind = numbers.Integral if field.type is int else numbers.Real
        valid = isinstance(value, kind) and math.isfinite(value) and low <= value <= high
        wanted = "a whole number" if field.type is int else "a number"
        wanted += f" from {low:,} to {high:,}" if high < math.inf else f", {low} or more"
    if not valid:
        raise UserError(f"--{field.name} must be {wanted}, not {value!r}.")
    return _type_of(field)(value)


def value_from_text(name: str, text: str) -> Any:
    field = _field(name)
    return {"true": True, "false": False}[text] if field.type is bool else _type_of(field)(text)
