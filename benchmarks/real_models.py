"""Real models as ONNX files: some from the model hub as they are, and others exported with torch.

They are kept in a cache. `python -m benchmarks.real_models` fetches them all beforehand.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CACHE = Path.home() / ".cache" / "loom-benchmarks"

Feeds = dict[str, np.ndarray]


class RealModel(NamedTuple):
    repository: str
    inputs: Callable[[int, int], Feeds]
    """For a batch size and a length."""
    file: str = ""
    """The repository's own ONNX file. Without one, the model is exported."""
    kind: str = "AutoModel"
    cache_heads: tuple[int, int, int] | None = None
    """For a decoder with a KV cache: its layers, its heads for keys, and their size."""
    uses_dynamo: bool = False


def _ids(batch: int, length: int) -> np.ndarray:
    return np.random.default_rng(0).integers(5, 100, (batch, length))


def _floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def _text(batch: int, length: int) -> Feeds:
    mask = np.ones((batch, length), np.int64)
    mask[1:, -1] = 0
    return {"input_ids": _ids(batch, length), "attention_mask": mask}


def _typed_text(batch: int, length: int) -> Feeds:
    return _text(batch, length) | {"token_type_ids": np.zeros((batch, length), np.int64)}


def _text_with_past(heads: tuple[int, int, int], batch: int, length: int) -> Feeds:
    layers, count, size = heads
    feeds = {"input_ids": _ids(batch, length)}
    feeds["attention_mask"] = np.ones((batch, 2 * length + 1), np.int64)
    return feeds | {f"past{i}": _floats(batch, count, length + 1, size) for i in range(2 * layers)}


def _two_texts(batch: int, length: int) -> Feeds:
    return _text(batch, length) | {"decoder_input_ids": _ids(batch, length - 2)}


def _speech(batch: int, length: int) -> Feeds:
    return {"input_features": _floats(batch, 80, 3000), "decoder_input_ids": _ids(batch, length)}


def _sound(batch: int, length: int) -> Feeds:
    return {"input_values": _floats(batch, 1000 * length)}


def _picture(batch: int, length: int) -> Feeds:
    return {"pixel_values": _floats(batch, 3, 224, 224)}


def _phonemes(batch: int, length: int) -> Feeds:
    no_noise = np.array([0, 1, 0], np.float32)
    return {"input": _ids(1, length), "input_lengths": np.array([length]), "scales": no_noise}


def _decoder(repository: str, *heads: int) -> RealModel:
    layers, count, size = heads
    inputs = partial(_text_with_past, (layers, count, size))
    return RealModel(repository, inputs, "", "AutoModelForCausalLM", (layers, count, size))


MODELS = {
    "minilm": RealModel("Xenova/all-MiniLM-L6-v2", _typed_text, "onnx/model.onnx"),
    "piper": RealModel(
        "rhasspy/piper-voices", _phonemes, "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "smollm2": _decoder("HuggingFaceTB/SmolLM2-135M-Instruct", 30, 3, 64),
    "distilgpt2": _decoder("distilbert/distilgpt2", 6, 12, 64),
    "t5": RealModel("google-t5/t5-small", _two_texts),
    "whisper": RealModel("openai/whisper-tiny", _speech, uses_dynamo=True),
    "dinov2": RealModel("facebook/dinov2-small", _picture),
    "resnet": RealModel("microsoft/resnet-50", _picture, uses_dynamo=True),
    "distilbert": RealModel("distilbert/distilbert-base-uncased", _text, uses_dynamo=True),
    "wav2vec2": RealModel("facebook/wav2vec2-base-960h", _sound),
}


def model_file(name: str) -> Path:
    model = MODELS[name]
    if model.file:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(model.repository, model.file))
    if not (path := CACHE / f"{name}.onnx").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        _export(model, unfinished := path.with_suffix(".partial"))
        unfinished.rename(path)
    return path


def _export(model: RealModel, path: Path) -> None:
    """Each size that differs between two sets of inputs is left open."""
    import torch
    import transformers

    network = getattr(transformers, model.kind).from_pretrained(
        model.repository, dtype=torch.float32
    )
    feeds, others = model.inputs(2, 7), model.inputs(3, 9)

    class Flat(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *tensors: Any) -> Any:
            if not model.cache_heads:
                named = dict(zip(feeds, tensors, strict=True))
                options = {"use_cache": False} if "decoder_input_ids" in named else {}
                return self.network(**named, **options)[0]
            cache = transformers.DynamicCache()
            for layer in range(model.cache_heads[0]):
                cache.update(*tensors[2 + 2 * layer : 4 + 2 * layer], layer)
            result = self.network(tensors[0], attention_mask=tensors[1], past_key_values=cache)
            return result[0], *(own for layer in cache.layers for own in (layer.keys, layer.values))

    open_sizes = {
        name: {
            axis: f"size{size}"
            for axis, size in enumerate(array.shape)
            if size != others[name].shape[axis]
        }
        for name, array in feeds.items()
    }
    options: dict[str, Any] = {"dynamic_axes": open_sizes, "opset_version": 17}
    if model.uses_dynamo:
        shapes = (tuple(open_sizes.values()),)
        options = {"dynamic_shapes": shapes, "optimize": False, "external_data": False}
    tensors = tuple(map(torch.from_numpy, feeds.values()))
    torch.onnx.export(
        Flat().eval(), tensors, path, input_names=list(feeds), dynamo=model.uses_dynamo, **options
    )


if __name__ == "__main__":
    for wanted in sys.argv[1:] or MODELS:
        print(model_file(wanted), flush=True)
