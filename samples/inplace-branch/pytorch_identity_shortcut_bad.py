# `Identity` and `contiguous` return their input, so the shortcut is no copy of it.
# A variant of https://github.com/rosinality/vq-vae-2-pytorch/commit/ef5f67c46f93624163776caec9e0d95063910eca
import torch
from torch import nn


class Gate(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.shortcut = nn.Identity()
        self.offset = nn.Parameter(torch.ones(width))
        self.mix = nn.Linear(width, width)

    def forward(self, x):
        skipped = self.shortcut(x).contiguous()
        x += self.offset  # expect: GL301
        return self.mix(x) + skipped


def check():
    gate, x = Gate(2), torch.tensor([-1.0, 2.0], requires_grad=True)
    torch.testing.assert_close(gate(x.clone()), gate.mix(x + gate.offset) + x)
