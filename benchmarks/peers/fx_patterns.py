"""The rules of the suite `fx`, as the patterns and replacements that `replace_pattern` takes."""

import torch

from benchmarks.transformer import EPSILON, WIDTH

aten = torch.ops.aten


def _norm(x, w):
    mean = aten.mean.dim(aten.pow.Tensor_Scalar(x, 2), [-1], True)
    scale = aten.rsqrt.default(aten.add.Tensor(mean, EPSILON))
    return aten.mul.Tensor(aten.mul.Tensor(x, scale), w)


PATTERNS = {
    "silu": (lambda x: aten.mul.Tensor(x, aten.sigmoid.default(x)), lambda x: aten.silu.default(x)),
    "norm": (_norm, lambda x, w: aten.rms_norm.default(x, [WIDTH], w, EPSILON)),
    "single": (
        lambda x: aten.log.default(aten.softmax.int(x, -1)),
        lambda x: aten.log_softmax.int(x, -1),
    ),
}
