"""R3-CGAN: a classifier and a class-conditional generator from many images and few labels."""

import os

from r3cgan_tf.api import build, evaluate, fit, load
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.model import Model
from r3cgan_tf.inference.predictions import Predictions

__all__ = ["Model", "Predictions", "UserError", "build", "evaluate", "fit", "load"]

# TensorFlow, which nothing above imports, reads these as it loads. Left alone, it keeps oneDNN off
# on many CPUs.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Either backend would take most of a GPU at once, and leave none for a command beside a live run.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
