"""Writes what each named backbone says of two fixed images in its own framework.

    python benchmarks/backbone_answers.py tests/backbone_answers.npz tests/tiny_dinov2

The folder gets a tiny DINOv2 of random weights, so that tests need no download. It needs torch,
transformers and timm, and not this package.
"""

import sys
from typing import Any

import numpy as np
import timm
import torch
from transformers import AutoModel, Dinov2Config, Dinov2Model

MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
SIDE = 112


def tiny() -> Dinov2Model:
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "mlp_ratio": 2}
    model = Dinov2Model(Dinov2Config(**sizes, patch_size=7, image_size=35))
    for weight in model.parameters():  # or the norms and the scales would all be 1
        weight.data += (0.2 if weight.ndim < 4 else 0.05) * torch.randn_like(weight)
    return model


def main() -> None:
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    pixels = images.repeat(SIDE // 8, axis=1).repeat(SIDE // 8, axis=2)
    x = (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - MEAN) / DEVIATION
    models = {
        "tiny": tiny(),
        **{
            f"dinov2_{s}": AutoModel.from_pretrained(f"facebook/dinov2-{s}")
            for s in ("small", "base")
        },
        "resnet18": timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0),
        "efficientnet_b0": timm.create_model(
            "efficientnet_b0.ra_in1k", pretrained=True, num_classes=0
        ),
    }
    answers: dict[str, Any] = {"images": pixels}
    with torch.no_grad():
        for name, model in models.items():
            said = model.eval()(x)
            answers[name] = getattr(said, "pooler_output", said).numpy()
    np.savez_compressed(sys.argv[1], **answers)
    models["tiny"].save_pretrained(sys.argv[2])


if __name__ == "__main__":
    main()
