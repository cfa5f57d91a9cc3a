# An option was added to forward and to its caller; backward must return a value for it too.
# The shape of https://github.com/Dao-AILab/flash-attention/commit/dff976a84aabdf191761d7458d2c7aae68b3afb6
import torch


class Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale, shift=0.0):
        ctx.scale = scale
        return x * scale + shift

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.scale, None, None


def check():
    x = torch.ones(1, requires_grad=True)
    Affine.apply(x, 3.0, 1.0).backward()
    assert x.grad == 3
