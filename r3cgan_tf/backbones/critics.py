"""Whether G gets a pretrained critic, its weights, and the size that G can then afford."""

import statistics
from collections.abc import Mapping
from typing import Any

from safetensors.numpy import load_file

from r3cgan_tf.backbones import sources
from r3cgan_tf.config import Backbone, Critic, Settings
from r3cgan_tf.data.dataset import Split
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import options, registry
from r3cgan_tf.networks.critic import ResNetCritic
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell

_LARGER_SIDES = (256, 128)
_MINUTES_AT_64 = 15  # of a CPU. Larger samples need as many for each pixel
_GPU_SPEED = 20
_MAX_BYTES = 4 << 30  # of decoded images


def plan(record: Record, backbone: Backbone) -> Critic | None:
    name = record.settings.get("critic", "none")
    if name == "none" or (name == "auto" and record.method != Settings.method):
        return None
    if record.method != Settings.method:  # a subclass, whose own game this would replace
        raise UserError(f"--critic is for --method={Settings.method} alone.")
    if name == "auto" and not backbone.source.startswith(sources.HUB):
        tell("The backbone is local, so no critic is fetched. --critic=resnet50 draws far better.")
        return None
    source = sources.find(sources.RESNET50 if name == "auto" else name, sources.CRITIC)
    with sources.explained(source, sources.CRITIC):
        arrays = load_file(source.path / "model.safetensors")
        width = len(arrays["conv1.weight"])
        ResNetCritic("tried", width).load(arrays)
    read = {*options.Projected.options(), "teacher_decay"}
    own = (name for name in record.typed if name in registry.options_of(record.method))
    if unread := [f"--{name}" for name in own if name not in read]:
        tell(f"With a critic, the game does not read {', '.join(unread)}. See --critic=none.")
    return Critic(source.address, source.licence, width)


def load(network: ResNetCritic, critic: Critic) -> None:
    source = sources.find(critic.source, sources.CRITIC)
    with sources.explained(source, sources.CRITIC):
        network.load(load_file(source.path / "model.safetensors"))


def affordable_size(settings: Mapping[str, Any], data: Split) -> int:
    """Never under the size that the `data` has, nor over that of its usual picture."""
    count, size, _, channels = data.images.shape
    minutes = settings["minutes"] * (_GPU_SPEED if runtime.has_accelerator() else 1)
    usual = statistics.median_low(map(min, data.shapes()))
    fitting = (
        side
        for side in _LARGER_SIDES
        if size < side <= usual
        and _MINUTES_AT_64 * (side / 64) ** 2 <= minutes
        and count * side**2 * channels <= _MAX_BYTES
    )
    return int(next(fitting, size))
