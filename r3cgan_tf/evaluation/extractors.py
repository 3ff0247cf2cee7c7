"""The networks whose features the metrics compare, fetched or read by name."""

import functools
import hashlib
import shutil
import tarfile
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from r3cgan_tf.data.catalogue import cache_home
from r3cgan_tf.errors import Unavailable, UserError, first_line
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell

TFGAN_INCEPTION = "https://tfhub.dev/tensorflow/tfgan/eval/inception/1"
HUB_MODELS = {"inception_v3": "timm/inception_v3.tv_in1k", "resnet18": "timm/resnet18.a1_in1k"}

_TIMEOUT_SECONDS = 20
_INCEPTION_SIDE = 299

Network = Callable[[Any], tuple[Any, Any]]


class Extractor(NamedTuple):
    weights: str  # where they came from
    sha256: str
    width: int  # of its features
    batch: int
    apply: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # uint8 to features and logits


def _fetch_tfgan_inception() -> Path:
    home = cache_home() / "extractors" / "tfgan_inception"
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        address = f"{TFGAN_INCEPTION}?tf-hub-format=compressed"
        with (
            tempfile.TemporaryDirectory(dir=home.parent, prefix=".") as scratch,
            urllib.request.urlopen(address, timeout=_TIMEOUT_SECONDS) as response,
        ):
            tell(f"Downloading {TFGAN_INCEPTION}")
            with tarfile.open(fileobj=response, mode="r|*") as archive:
                archive.extractall(Path(scratch, "model"), filter="data")
            shutil.move(f"{scratch}/model", home)
    return home


def _fetch(name: str) -> Path:
    try:
        if name not in HUB_MODELS:
            return _fetch_tfgan_inception()
        import huggingface_hub

        huggingface_hub.logging.set_verbosity_error()
        wanted = HUB_MODELS[name], "model.safetensors"
        cached = huggingface_hub.try_to_load_from_cache(*wanted)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(*wanted))
    except Exception as error:  # network, hub and archive errors share no base class
        others = " or ".join(f"--extractor={other}" for other in HUB_MODELS if other != name)
        raise Unavailable(
            f"The {name} weights could not be downloaded ({first_line(error)}). "
            f"Give them with --extractor_path, or try {others}."
        ) from None


def _saved_inception(path: Path) -> Network:
    import tensorflow as tf

    model = tf.saved_model.load(str(path))

    def network(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # As the 2015 graph resizes: TensorFlow 2's resize samples half a pixel away from that.
        outputs = model(tf.compat.v1.image.resize_bilinear(2 * images - 1, [_INCEPTION_SIDE] * 2))
        rows = tf.shape(images)[0], -1
        return tf.reshape(outputs["pool_3"], rows), tf.reshape(outputs["logits"], rows)

    return network


def _ported(name: str, path: Path) -> Network:
    from safetensors.numpy import load_file

    from r3cgan_tf.evaluation import backbones

    return (backbones.ResNet18 if name == "resnet18" else backbones.InceptionV3)(load_file(path))


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    for each in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if each.is_file():
            digest.update(each.read_bytes())
    return digest.hexdigest()


@functools.lru_cache(1)
def load(name: str, given: str | Path | None = None) -> Extractor:
    try:
        with runtime.native_stderr_hidden():
            import tensorflow as tf
    except ImportError:
        raise Unavailable("These metrics need TensorFlow, which is not installed.") from None
    path = Path(given).expanduser() if given else _fetch(name)
    if name in HUB_MODELS and path.is_dir():
        path /= "model.safetensors"

    from r3cgan_tf.inference.compiled import Compiled

    def extract(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rgb = tf.tile(images, (1, 1, 1, 3 // images.shape[-1]))
        return network(tf.cast(rgb, tf.float32) / 255)

    @functools.cache
    def compiled(shape: tuple[int, ...]) -> Compiled:
        return Compiled(extract, [(shape, "uint8")], backend="tensorflow")

    def apply(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return compiled(images.shape[1:])(images)

    try:
        network = _ported(name, path) if name in HUB_MODELS else _saved_inception(path)
        width = apply(np.zeros((2, 8, 8, 3), np.uint8))[0].shape[1]
    except Exception as error:  # a wrong file fails in the reader, or only once it is run
        raise UserError(f"{path} does not hold the {name} weights: {first_line(error)}") from None
    source = str(path) if given else HUB_MODELS.get(name, TFGAN_INCEPTION)
    return Extractor(source, _sha256(path), width, 64 if name == "resnet18" else 8, apply)
