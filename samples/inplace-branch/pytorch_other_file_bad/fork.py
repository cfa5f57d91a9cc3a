# The unit that opens the branch is defined in another file.
# A variant of https://github.com/rosinality/vq-vae-2-pytorch/commit/ef5f67c46f93624163776caec9e0d95063910eca
import torch
from preactivation import PreActivated
from torch import nn


class Fork(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.left = PreActivated(width)

    def forward(self, x):
        left = self.left(x)  # expect: GL301
        return torch.cat([left, x])


def check():
    x = torch.tensor([-1.0, 2.0], requires_grad=True)
    torch.testing.assert_close(Fork(2)(x.clone())[2:], x)
