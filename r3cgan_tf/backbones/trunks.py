"""From a backbone's files to the arguments and the weights of a `PretrainedClassifier`'s trunk."""

import json
from typing import Any

import keras
import numpy as np
from safetensors.numpy import load_file

from r3cgan_tf.backbones.sources import Source, explained
from r3cgan_tf.networks import architecture
from r3cgan_tf.networks.dinov2 import Dinov2
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.tensors import IMAGENET_DEVIATION, IMAGENET_MEAN

USUAL_SIDE = 224

_TUNED_SHARE = 1 / 3  # of a trunk's blocks or layers: the last ones


def arguments(source: Source, side: int, tuned: bool) -> dict[str, Any]:
    """Their `side` is the nearest that the model can take. 0 asks for its usual one."""
    with explained(source):
        config = source.config() if source.path.is_dir() else {}
        if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
            model = _keras_model(source, side)
            _freeze(model, tuned)
            if not (text := architecture.as_text(model)):
                raise ValueError("it has a lambda, or a layer with no get_config")
            return {"side": model.input.shape[1], "model": text}
        width, depth = config["hidden_size"], config["num_hidden_layers"]
        patch = config["patch_size"]
        return {
            "side": max(1, (side or USUAL_SIDE) // patch) * patch,
            "width": width,
            "depth": depth,
            "heads": config["num_attention_heads"],
            "hidden": int(width * config["mlp_ratio"]),
            "patch": patch,
            "tuned": tuned * max(1, round(depth * _TUNED_SHARE)),
        }


def load(network: PretrainedClassifier, source: Source) -> None:
    with explained(source):
        if isinstance(network.trunk, Dinov2):
            network.trunk.load(load_file(source.path / "model.safetensors"))
        else:
            model = _keras_model(source, json.loads(network.made_with.trunk)["side"])
            network.trunk.load(model.get_weights())


def _keras_model(source: Source, side: int) -> keras.Model:
    """From RGB images from -1 to 1 to rows of features."""
    if source.path.is_file():
        body = keras.saving.load_model(source.path, compile=False, safe_mode=True)
        side = body.inputs[0].shape[1] or side or USUAL_SIDE
        x = images = keras.Input((side, side, 3))
    else:
        import keras_hub

        images = keras.Input(shape := (side or USUAL_SIDE, side or USUAL_SIDE, 3))
        body = keras_hub.models.Backbone.from_preset(str(source.path), image_shape=shape)
        scale, offset = _pixel_scaling(source)
        scaled = keras.layers.Rescaling((127.5 * scale).tolist(), (127.5 * scale + offset).tolist())
        x = scaled(images)
    y = body({"images": x} if isinstance(getattr(body, "input", None), dict) else x)
    y = keras.tree.flatten(y)[-1]
    if len(y.shape) == 4:
        y = keras.layers.GlobalAveragePooling2D()(y)
    return keras.Model(images, y[:, 0] if len(y.shape) == 3 else y)


def _pixel_scaling(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The scale and offset that the model's authors apply to pixels from 0 to 255."""

    def read(name: str) -> dict[str, Any]:
        path = source.path / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    if converter := read("image_converter.json").get("config"):
        return np.array(converter["scale"] or 1.0), np.array(converter["offset"] or 0.0)
    timm, transformers = source.config().get("pretrained_cfg", {}), read("preprocessor_config.json")
    mean = np.array(timm.get("mean") or transformers.get("image_mean") or IMAGENET_MEAN)
    deviation = np.array(timm.get("std") or transformers.get("image_std") or IMAGENET_DEVIATION)
    return 1 / (255 * deviation), -mean / deviation


def _freeze(model: keras.Model, tuned: bool) -> None:
    """Batch norm never learns: a few images' statistics are not the data's."""
    layers = [each for each in model._flatten_layers() if each.weights and not each._layers]
    order = {id(weight): place for place, weight in enumerate(model.weights)}
    layers.sort(key=lambda layer: order[id(layer.weights[0])])
    last = layers[int(len(layers) * (1 - _TUNED_SHARE)) :] if tuned else []
    learning = [each for each in last if not isinstance(each, keras.layers.BatchNormalization)]
    kept = {id(weight) for layer in learning for weight in layer.trainable_weights}
    for weight in model.weights:
        weight.trainable = id(weight) in kept
