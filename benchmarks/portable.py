"""The size of each export, its latency for one image, and how often it agrees with `predict`.

python benchmarks/portable.py RUN_DIR IMAGES
"""

import argparse
import functools
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import r3cgan_tf
from r3cgan_tf.data import images

_IMAGES, _THREADS = 200, 2


def _runner(path: Path) -> Callable[..., Any]:
    if path.suffix == ".tflite":
        from ai_edge_litert.interpreter import Interpreter

        return Interpreter(str(path), num_threads=_THREADS).get_signature_runner()
    if path.suffix == ".onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        names = [each.name for each in session.get_outputs()]
        return lambda **inputs: dict(zip(names, session.run(names, inputs), strict=True))
    import keras

    model = keras.saving.load_model(path)
    return lambda **inputs: model.predict_on_batch(inputs.get("image", list(inputs.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir")
    parser.add_argument("images", type=Path)
    args = parser.parse_args()
    model, paths = r3cgan_tf.load(args.run_dir), sorted(args.images.rglob("*.*"))
    (side, _, channels), how = model.predictor.shape, model.record.preprocessing
    some = paths[:: -(-len(paths) // _IMAGES)]
    pixels = np.stack([images.decode(path.read_bytes(), side, channels, how) for path in some])
    expected, z = model.predict(pixels).probabilities, model.checked_sampler().latent
    inputs = {
        "classifier": {"image": pixels[:1]},
        "generator": {"label": np.zeros(1, np.int32), "z": np.zeros((1, z), np.float32)},
    }
    with tempfile.TemporaryDirectory() as out:
        for kind in ("litert", "onnx", "keras"):
            model.export(out, kind)
        for role, own in inputs.items():
            for path in sorted(Path(out).glob(f"{role}*")):
                run = _runner(path)
                times = timeit.repeat(functools.partial(run, **own), number=1, repeat=30)
                line = f"{path.name:26}{path.stat().st_size / 1e6:6.2f} MB"
                line += f"{1000 * statistics.median(times):8.2f} ms"
                if role == "classifier":
                    said = np.vstack([run(image=x[None])["probabilities"] for x in pixels])
                    same = np.sum(said.argmax(axis=1) == expected.argmax(axis=1))
                    line += (
                        f"  {same} of {len(said)} agree, within {np.abs(said - expected).max():.1g}"
                    )
                print(line, flush=True)


if __name__ == "__main__":
    main()
