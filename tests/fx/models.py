"""Modules to convert. Only the fixture `models` imports this."""

import torch
from torch import nn
from torch.nn import functional as F


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(self, x)


def holding(function, **parts):
    """A module with these parts, whose `forward` is `function(self, x)`."""
    module = Function(function)
    for name, part in parts.items():
        if type(part) is torch.Tensor:
            module.register_buffer(name, part)
        else:
            setattr(module, name, part)
    return module


def traced(function, **parts):
    tracer = torch.fx.Tracer()
    tracer.proxy_buffer_attributes = True
    module = holding(function, **parts)
    return torch.fx.GraphModule(module, tracer.trace(module))


def exported(function, x, **parts):
    return torch.export.export(holding(function, **parts), (x.clone(),))


class Varied(nn.Module):
    """Has each kind of argument, result and state."""

    def __init__(self):
        super().__init__()
        self.dense, self.norm = nn.Linear(4, 4), nn.LayerNorm(4)
        self.tied, self.unused = nn.Linear(4, 4, bias=False), nn.Parameter(torch.ones(1))
        self.tied.weight = self.dense.weight
        self.register_buffer("offset", torch.arange(4.0))
        self.register_buffer("scratch", torch.ones(4), persistent=False)

    def forward(self, x, y):
        h = self.norm(self.tied(self.dense(x))) + self.offset * self.scratch
        first, second = h.split(2, dim=1)
        joined = torch.cat([second, first, second], dim=-1)
        picked = h[:, y][..., None, 1:]
        values, places = torch.max(joined, 1)
        return {
            "sum": torch.add(h, h, alpha=2).to(torch.float64),
            "parts": (F.gelu(joined, approximate="tanh"), [values, places, picked]),
            "flat": h.reshape(x.shape[0] * 2, -1).clamp(max=float("inf")),
            "made": torch.ones_like(x, dtype=torch.int32, device=torch.device("cpu")) / 2.0,
            "bias": F.layer_norm(h, (4,), None, self.offset),
            "same": x,
        }


def overwrite(x):
    x.zero_()


torch.fx.wrap("overwrite")


def calling_overwrite(_, x):
    t = x + 1
    a = torch.neg(t)
    overwrite(t)
    return torch.neg(a)


def _without_gradients(self, x):
    with torch.no_grad():
        y = x.sin()
    return y + torch.tensor([1.0]), 3, None


def _writing(self, x):
    self.state.copy_(x)
    x.mul_(2)
    return x, self.state + 1


def _printing(self, x):
    torch.ops.aten._print("")
    return x + 1


PROGRAMS = {
    "identity": lambda self, x: x,
    "branches": lambda self, x: torch.ops.higher_order.cond(
        x.sum() > 0, lambda x: (x.sin(),), lambda x: (x.cos(),), (x,)
    ),
    "without gradients": _without_gradients,
    "writing": _writing,
    "printing": _printing,
}
