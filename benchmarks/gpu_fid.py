"""FID and IS on a GPU that has JAX and PyTorch, where `evaluate` would need TensorFlow.

    KERAS_BACKEND=jax python benchmarks/gpu_fid.py INCEPTION.safetensors RUN_DIR...

The weights are timm/inception_v3.tv_in1k's, as for `evaluate --extractor=inception_v3`. It needs
torch and timm. The runs share their data, and samples are measured against its training images.
"""

import argparse
import json

import numpy as np
import timm
import torch
from scipy.special import rel_entr, softmax

import r3cgan_tf
from r3cgan_tf.evaluation import real_data

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, SIDE, SPLITS = 250, 299, 10


def _extracted(network: torch.nn.Module, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    features, logits = [], []
    for batch in torch.tensor(images).split(BATCH):
        x = batch.to(DEVICE).permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 127.5 - 1
        with torch.no_grad():
            x = torch.nn.functional.interpolate(x, SIDE, mode="bilinear")
            pooled = network.forward_head(network.forward_features(x), pre_logits=True)
            features.append(pooled.cpu().numpy())
            logits.append(network.get_classifier()(pooled).cpu().numpy())
    return np.concatenate(features).astype(float), np.concatenate(logits).astype(float)


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    values, vectors = np.linalg.eigh(cov_a)
    root = vectors * np.sqrt(values.clip(0))
    shared = np.sqrt(np.linalg.eigvalsh(root.T @ cov_b @ root).clip(0)).sum()
    return float(np.square(a.mean(0) - b.mean(0)).sum() + np.trace(cov_a + cov_b) - 2 * shared)


def inception_score(logits: np.ndarray) -> float:
    splits = np.array_split(softmax(logits, axis=1), SPLITS)
    return float(np.mean([np.exp(rel_entr(p, p.mean(0)).sum(1).mean()) for p in splits]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights")
    parser.add_argument("run_dirs", nargs="+")
    parser.add_argument("--samples", type=int, default=50_000)
    args = parser.parse_args()
    network = timm.create_model(
        "inception_v3.tv_in1k", pretrained=True, pretrained_cfg_overlay={"file": args.weights}
    )
    network, models = network.eval().to(DEVICE), [r3cgan_tf.load(each) for each in args.run_dirs]
    real, _ = _extracted(network, real_data.of_run(models[0].record).train.images[: args.samples])
    for run_dir, model in zip(args.run_dirs, models, strict=True):
        per_class = args.samples // len(model.classes)
        made = np.concatenate([model.sample(name, per_class) for name in model.classes])
        features, logits = _extracted(network, np.random.default_rng(0).permutation(made))
        scores = {"fid": frechet_distance(real, features), "is": inception_score(logits)}
        print(json.dumps({"run": run_dir, "samples": len(made), **scores}), flush=True)


if __name__ == "__main__":
    main()
