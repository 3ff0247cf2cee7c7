"""The shape of a run's task, and the settings that every method has. It imports no framework."""

import copy
import dataclasses
import math
import numbers
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, dataclass_transform

from r3cgan_tf.errors import UserError

MAX_CLASSES = 1000
MAX_SEED = 2**31 - 1
MAX_BATCH = 8192
LENGTHS = ("steps", "epochs", "minutes")

Option = dataclasses.Field[Any]

_TYPES = {kind.__name__: kind for kind in (bool, int, float, str)}


@dataclass(frozen=True)
class Critic:
    """The frozen ResNet whose maps G is judged on."""

    source: str
    licence: str
    width: int


@dataclass(frozen=True)
class Backbone:
    """The pretrained network that a run's C begins from, and how the run uses it."""

    name: str
    source: str  # an address with its revision, or a path
    licence: str
    side: int
    fine_tuned: bool
    trunk: str  # JSON of its architecture
    critic: Critic | None = None


def origin_in_words(backbone: Backbone | None) -> str:
    if not backbone:
        return "from scratch"
    how = "fine-tuned" if backbone.fine_tuned else "frozen"
    critic = ", with a pretrained critic for G" if backbone.critic else ""
    return f"from pretrained {backbone.name}, {how}, at {backbone.side} pixels{critic}"


@dataclass(frozen=True)
class Task:
    size: int
    channels: int
    names: tuple[str, ...]
    label_counts: tuple[int, ...]
    images: int  # for training, with a label or without
    backbone: Backbone | None = None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        values = {**stored, **{key: tuple(stored[key]) for key in ("names", "label_counts")}}
        if backbone := stored.get("backbone"):
            critic = backbone.get("critic")
            values["backbone"] = Backbone(**backbone | {"critic": critic and Critic(**critic)})
        return cls(**values)

    @property
    def classes(self) -> int:
        return len(self.names)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, self.channels

    @property
    def classifier_shape(self) -> tuple[int, int, int]:
        side = self.backbone.side if self.backbone else self.size
        return side, side, self.channels

    @property
    def critic(self) -> Critic | None:
        return self.backbone.critic if self.backbone else None

    @property
    def fully_labelled(self) -> bool:
        return sum(self.label_counts) == self.images

    def in_words(self) -> str:
        return (
            f"{self.images:,} images of {self.size}x{self.size}, "
            f"{sum(self.label_counts):,} labelled, in {self.classes} classes"
        )


def number(
    default: float, about: str, low: float = 0, high: float = math.inf, *, shapes: bool = False
) -> Any:
    """An option. One that `shapes` the networks must agree with that of `--init_from`'s run."""
    metadata = {"help": about, "range": (low, high), "shapes": shapes}
    return dataclasses.field(default=default, metadata=metadata)


def choice(about: str, *choices: str, shapes: bool = False) -> Any:
    """The first is the default."""
    about = f"{about} One of: {', '.join(choices)}."
    metadata = {"help": about, "choices": choices, "shapes": shapes}
    return dataclasses.field(default=choices[0], metadata=metadata)


def text(default: str, about: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": about})


def switch(default: bool, about: str, *, shapes: bool = False) -> Any:
    return dataclasses.field(default=default, metadata={"help": about, "shapes": shapes})


@dataclass_transform(frozen_default=True)
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Settings(_Frozen):
    """A method's `Options` extends this. Each field is a flag, and the defaults are the paper's."""

    method: str = dataclasses.field(default="r3cgan", metadata={"shapes": True})
    seed: int = number(0, "Fixes the labelled split and the whole run.", high=MAX_SEED)
    flip: bool = switch(False, "Mirror images are of the same class.")
    precision: str = choice("auto is bfloat16 where native.", "auto", "float32", "bfloat16")

    hold_back: bool = switch(
        False, "From scratch, keep a fifth of the labels until late, to estimate the error on."
    )

    steps: int = number(0, "The length of training, in steps.", high=2**31 - 1)
    epochs: float = number(0.0, "The length, in passes over the training images.", high=1e6)
    minutes: float = number(0.0, "The length, in minutes of training.")

    labelled_batch: int = number(32, "Labelled images in a step.", 2, MAX_BATCH)
    unlabelled_batch: int = number(128, "Unlabelled images in a step.", 2, MAX_BATCH)
    shift: float = number(0.0625, "The longest random move, as a share of the side.", high=0.5)
    warp: float = number(0.0, "Random turn, shear and stretch, of some images.", high=0.5)
    jitter: float = number(0.0, "Random contrast and brightness.", high=1)

    optimizer: str = choice("muon orthogonalises each hidden kernel's update.", "adam", "muon")
    schedule: str = choice("How learning rates fall.", "paper", "linear")
    beta_2: float = number(0.999, "Adam's beta 2.", high=0.99999)
    head_lr: float = number(
        0.005, "The highest rate of the heads, biases and norms beside Muon's kernels."
    )
    classifier_lr: float = number(3e-3, "C's peak learning rate.")
    classifier_momentum: float = number(0.5, "C's beta 1.", high=0.999)
    classifier_decay: float = number(0.0, "Weight decay on C's kernels.")

    # No flag: what makes the user's own classifier, generator or trunk, by that word.
    given: Mapping[str, Callable[..., Any]] = dataclasses.field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for name, value in checked(self.options(), self.values()).items():
            object.__setattr__(self, name, value)

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {each.name: each for each in dataclasses.fields(cls) if each.name != "given"}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From those of the `values` that it has an option for."""
        return cls(**{name: values[name] for name in cls.options() if name in values})

    @classmethod
    def with_options(cls, more: Mapping[str, Option]) -> type[Self]:
        new = {name: copy.copy(each) for name, each in more.items() if name not in cls.options()}
        annotations = {name: each.type for name, each in new.items()}
        return type(cls.__name__, (cls,), {**new, "__annotations__": annotations})

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.options()}

    def per_replica(self, replicas: int) -> Self:
        """Batch sizes are global. Each replica takes an equal share, rounded up."""
        shares: dict[str, Any] = {
            name: max(-(-size // replicas), _range(self.options()[name])[0])
            for name, size in self._batch_sizes().items()
        }
        return dataclasses.replace(self, **shares)

    def divisible_by(self, replicas: int) -> Self:
        shares = self.per_replica(replicas)._batch_sizes()
        return dataclasses.replace(self, **{k: size * replicas for k, size in shares.items()})

    def _batch_sizes(self) -> dict[str, Any]:
        return {k: v for k, v in self.values().items() if k.endswith("_batch") and type(v) is int}


def type_of(option: Option) -> type:
    return _TYPES[getattr(option.type, "__name__", str(option.type))]


def checked(options: Mapping[str, Option], values: Mapping[str, Any]) -> dict[str, Any]:
    """As plain values: NumPy's numbers, and 1 for 1.0, would change the saved record."""
    plain = {name: _checked(options[name], value) for name, value in values.items()}
    if len(lengths := [f"--{name}" for name in LENGTHS if plain.get(name)]) > 1:
        raise UserError(f"{' and '.join(lengths)} each set the length of training. Give one.")
    return plain


def _range(option: Option) -> tuple[Any, Any]:
    return option.metadata.get("range", (0, math.inf))


def _checked(option: Option, value: Any) -> Any:
    kind = type_of(option)
    if choices := option.metadata.get("choices"):
        valid, wanted = value in choices, f"one of {', '.join(choices)}"
    elif kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        valid, wanted = isinstance(value, str), "text"
    elif kind is bool:
        valid, wanted = value in (True, False), "true or false"
    else:
        low, high = _range(option)
        numeric = isinstance(value, numbers.Integral if kind is int else numbers.Real)
        valid = numeric and math.isfinite(value) and low <= value <= high
        wanted = "a whole number" if kind is int else "a number"
        wanted += f" from {low:,} to {high:,}" if high < math.inf else f", {low} or more"
    if not valid:
        raise UserError(f"--{option.name} must be {wanted}, not {value!r}.")
    return kind(value)
