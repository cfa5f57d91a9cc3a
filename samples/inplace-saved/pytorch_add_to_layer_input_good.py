# A linear layer keeps its input for the gradient of its weight.
# The shape of https://github.com/pyg-team/pytorch_geometric/commit/82dbbf1d68ffed02e3bee364814dc3a2e87d54fa
import torch
from torch import nn


class Mixer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.embed = nn.Linear(width, width)
        self.mix = nn.Linear(width, width)

    def forward(self, x):
        hidden = self.embed(x)
        hidden = hidden + self.mix(hidden)
        return hidden


def check():
    mixer = Mixer(3)
    mixer(torch.ones(2, 3)).sum().backward()
    assert mixer.mix.weight.grad.isfinite().all()
