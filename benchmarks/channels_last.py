"""ResNet-50 as a channels-last framework exports it: ONNX's image operators between Transposes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from benchmarks.real_models import CACHE, MODELS


def resnet_file() -> Path:
    """It takes pictures of shape [batch, 224, 224, 3], and has the published weights."""
    if not (path := CACHE / "resnet-channels-last.onnx").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        _export(unfinished := path.with_suffix(".partial"))
        unfinished.rename(path)
    return path


def _export(path: Path) -> None:
    import torch
    import transformers
    from torch import nn

    def channels_first(_: Any, operands: Any) -> Any:
        return operands[0].permute(0, 3, 1, 2)

    def channels_last(_: Any, __: Any, result: Any) -> Any:
        return result.permute(0, 2, 3, 1)

    resnet = transformers.AutoModel.from_pretrained(MODELS["resnet"].repository)
    for module in resnet.modules():
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.MaxPool2d):
            module.register_forward_pre_hook(channels_first)
            module.register_forward_hook(channels_last)

    class Features(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            stem = resnet.embedder
            self.layers = nn.Sequential(stem.embedder, stem.pooler, *resnet.encoder.stages)

        def forward(self, pictures: Any) -> Any:
            return self.layers(pictures).mean((1, 2))

    torch.onnx.export(
        Features().eval(),
        (torch.zeros(2, 224, 224, 3),),
        path,
        input_names=["pictures"],
        dynamic_axes={"pictures": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
