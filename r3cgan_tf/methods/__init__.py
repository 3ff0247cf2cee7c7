"""Semi-supervised methods. Each is one module, named as `--method` names it."""

import importlib
from typing import TYPE_CHECKING

from r3cgan_tf.config import METHODS, Settings, Task
from r3cgan_tf.support import runtime

if TYPE_CHECKING:
    from r3cgan_tf.methods.contract import Method


def named(name: str) -> type["Method"]:
    runtime.start()
    method: type[Method] = importlib.import_module(f"{__name__}.{METHODS[name]}").METHOD
    return method


def build(settings: Settings, task: Task) -> "Method":
    return named(settings.method)(settings, task)
