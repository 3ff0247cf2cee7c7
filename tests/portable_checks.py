"""Runs an export with its own runtime alone: FORMAT FOLDER..., each with its inputs.npz."""

import sys
from pathlib import Path

import numpy as np

kind, *folders = sys.argv[1:]
sys.modules["r3cgan_tf"] = None
if kind != "keras":
    sys.modules["tensorflow"] = sys.modules["keras"] = None


def litert(path, inputs):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(str(path)).get_signature_runner()(**inputs)


def onnx(path, inputs):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def keras(path, inputs):
    import keras

    model, arrays = keras.saving.load_model(path), list(inputs.values())
    return model(arrays if len(arrays) > 1 else arrays[0])


for folder in map(Path, folders):
    stored = dict(np.load(folder / "inputs.npz"))
    image = {"image": stored.pop("image")}
    for path in [*folder.glob("classifier*"), *folder.glob("generator*")]:
        inputs = image if path.name.startswith("classifier") else stored
        said = {"litert": litert, "onnx": onnx, "keras": keras}[kind](path, inputs)
        np.savez(folder / f"said-{path.stem}.npz", **{k: np.asarray(v) for k, v in said.items()})
