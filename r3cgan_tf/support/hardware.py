"""Names the device that trains, and says why a graphics card is not it."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import loky

from r3cgan_tf.support import runtime

_PCI = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
_EXTRAS = {"tensorflow": "cuda", "jax": "jax-cuda"}
_PROBES = {
    "tensorflow": "import tensorflow as tf; tf.config.list_physical_devices('GPU')",
    "jax": "import jax; jax.devices('cuda')",
}


def in_words() -> str:
    if names := [gpu.name for gpu in runtime.gpus()]:
        return " and ".join(names)
    return f"{loky.cpu_count()} CPU cores"


def _has_card() -> bool:
    cards = (path.parent for path in _PCI.glob("*/class") if path.read_text()[:4] == _DISPLAY_CLASS)
    return any((card / "vendor").read_text().strip() == _NVIDIA for card in cards)


def _has_libraries() -> bool:
    names = (each.name or "" for each in importlib.metadata.distributions())
    return any(name.replace("_", "-").startswith("nvidia-cudnn") for name in names)


def _complaint(backend: str) -> str:
    """The backend's own, which this process has muted."""
    environment, command = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"}, [sys.executable, "-c"]
    done = subprocess.run([*command, _PROBES[backend]], env=environment, capture_output=True)
    lines = done.stderr.decode(errors="replace").splitlines()
    about = [
        line.rpartition("] ")[2] for line in lines if re.search("cuda|gpu", line, re.IGNORECASE)
    ]
    return " ".join(about[-2:])[:400] or "nothing"


def why_no_gpu() -> str | None:
    """None if one is in use, if there is no NVIDIA card, or if the user has hidden it."""
    has_driver, backend = bool(shutil.which("nvidia-smi")), runtime.backend()
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or runtime.has_accelerator() or not (has_driver or _has_card()):
        return None
    if os.name == "nt":
        cause = f"{backend} has no GPU build for Windows. Install this package under WSL 2."
    elif not has_driver:
        cause = "it has no driver. Install NVIDIA's, so that nvidia-smi shows the card."
    elif not _has_libraries():
        cause = (
            f'CUDA is not installed. In this project\'s folder: pip install ".[{_EXTRAS[backend]}]"'
        )
    else:
        cause = f"the driver may be too old. {backend} says: {_complaint(backend)}"
    return f"An NVIDIA card is here, and is not used: {cause}"
