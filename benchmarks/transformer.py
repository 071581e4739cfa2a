"""A narrow decoder with as many layers as it takes, for the suite `fx`."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

WIDTH, HEADS, TOKENS, WORDS, EPSILON = 32, 4, 8, 100, 1e-6


class _Norm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(WIDTH) + 0.5)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPSILON) * self.weight


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = _Norm(), _Norm()
        self.q, self.k, self.v, self.o, self.gate, self.up, self.down = (
            nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(7)
        )

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor) -> Tensor:
        def rotated(t: Tensor) -> Tensor:
            low, high = t.chunk(2, -1)
            return t * cos + torch.cat([-high, low], -1) * sin

        h = self.first(x)
        q, k, v = (f(h).view(TOKENS, HEADS, -1).transpose(0, 1) for f in (self.q, self.k, self.v))
        scores = rotated(q) @ rotated(k).transpose(1, 2) / math.sqrt(WIDTH / HEADS) + mask
        x = x + self.o((scores.softmax(-1) @ v).transpose(0, 1).reshape(TOKENS, WIDTH))
        gate = self.gate(h := self.second(x))
        return x + self.down(gate * torch.sigmoid(gate) * self.up(h))


class _Decoder(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.layers, self.norm = nn.ModuleList(_Layer() for _ in range(layers)), _Norm()
        self.register_buffer("angles", torch.rand(TOKENS, WIDTH // HEADS))
        self.register_buffer("mask", torch.full((TOKENS, TOKENS), -math.inf).triu(1))

    def forward(self, tokens: Tensor) -> Tensor:
        x, cos, sin = self.embed(tokens), self.angles.cos(), self.angles.sin()
        for layer in self.layers:
            x = layer(x, cos, sin, self.mask)
        return self.head(self.norm(x)).softmax(-1).log()


def exported(nodes: int) -> tuple[torch.export.ExportedProgram, Tensor]:
    """An exported decoder with at least this many nodes, and an input."""
    torch.manual_seed(0)
    tokens = torch.randint(WORDS, (TOKENS,))

    def export(layers: int) -> torch.export.ExportedProgram:
        return torch.export.export(_Decoder(layers).eval(), (tokens,))

    each = len(export(2).graph.nodes) - len(export(1).graph.nodes)
    return export(math.ceil(nodes / each)), tokens
