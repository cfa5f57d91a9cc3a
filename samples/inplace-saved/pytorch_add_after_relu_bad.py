# The unit ends in a ReLU, which keeps its result for backward, and an Identity.
# The shape of https://github.com/huggingface/pytorch-image-models/commit/6862c9850a4a7577ed7227f850c83153f328a066
import torch
from torch import nn


class Unit(nn.Module):
    def __init__(self, width, normalise=False):
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.activation = nn.ReLU()
        self.tail = nn.LayerNorm(width) if normalise else nn.Identity()

    def forward(self, x):
        return self.tail(self.activation(self.linear(x)))


class Stage(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.unit = Unit(width)

    def forward(self, x):
        out = self.unit(x)
        out += x  # expect: GL303
        return out


def check():
    x = torch.ones(3, requires_grad=True)
    Stage(3)(x).sum().backward()
    assert x.grad.isfinite().all()
