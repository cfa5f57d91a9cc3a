# A residual branch opens with a ReLU that leaves the skip connection alone.
# The shape of https://github.com/rosinality/vq-vae-2-pytorch/commit/ef5f67c46f93624163776caec9e0d95063910eca
import torch
from torch import nn


class Refiner(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(nn.ReLU(), nn.Linear(width, width))

    def forward(self, features):
        update = self.body(features)
        update += features
        return update


def check():
    block, x = Refiner(2), torch.tensor([-1.0, 2.0], requires_grad=True)
    torch.testing.assert_close(block(x.clone()), block.body(x.clone()) + x)
